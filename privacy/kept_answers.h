#pragma once

// How long, and how much, a ledger keeps of the answers that only a retry needs. Clients count on both.

#include <chrono>
#include <cstdint>

namespace tercet::privacy {

inline constexpr std::chrono::microseconds kAnswersLife = std::chrono::hours(24);

/// For each account, besides its newest answer.
inline constexpr std::int64_t kMostDatedBytes = 32 << 20;

/// What an answer counts as, besides its words.
inline constexpr std::int64_t kAnswerRowBytes = 256;

}  // namespace tercet::privacy
