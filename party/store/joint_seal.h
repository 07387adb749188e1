#pragma once

#include "api/seal.h"
#include "party/serve/joint_call.h"

namespace tercet {

/// This party's seals on several secrets. Throws `cheating` unless the two holders of each component have
/// the same. Two rounds.
std::vector<Seal> seal_together(JointCall& joint, std::span<const ShareDigests> shares);

}  // namespace tercet
