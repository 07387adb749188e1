#pragma once

#include <optional>

#include "api/seal.h"
#include "party/upkeep/step.h"

namespace tercet::upkeep {

/// What a survivor gives the lost party of its seal: the commitments, and the one salt that both should have.
v1::SealPart part_of(const Recovery& recovery, const std::optional<Seal>& seal);

/// The lost party's seal, from the parts of the sources of its two sides, or nothing if neither has one.
/// Throws `cheating`, naming `what`, unless they give the same commitments, and those hold for the share.
std::optional<Seal> join_seal(const Recovery& recovery, const std::array<v1::SealPart, 2>& parts,
                              const ShareDigests& share, const std::string& what);

}  // namespace tercet::upkeep
