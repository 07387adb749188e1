#pragma once

// An operator's agreement that whoever it now pins in a seat may be given that seat's shares. It is a file in
// the data folder of the operator's own party, so no call can make one.

#include <chrono>
#include <filesystem>

#include "net/rpc/address.h"

namespace tercet::upkeep {

inline constexpr std::chrono::hours kConsentLifetime{24};

/// Replaces any earlier consent, so that a party is never open to two replacements.
void give_consent(const std::filesystem::path& data_folder, const rpc::Endpoint& seat,
                  std::chrono::system_clock::time_point until);

/// Returns whether there was one.
bool withdraw_consent(const std::filesystem::path& data_folder);

/// Throws `refused`, with the cause and the cure, unless there is a consent for this seat as it is now
/// pinned.
void require_consent(const std::filesystem::path& data_folder, const rpc::Endpoint& seat);

}  // namespace tercet::upkeep
