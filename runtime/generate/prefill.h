#pragma once

// How many tokens of prompts a step takes, and whose. Only public shapes decide it.

#include <map>
#include <span>
#include <string>

#include "runtime/generate/sequence.h"

namespace tercet {

/// The pace of GPUs, and of a wide-area link, where a step's rounds cost as much as this many times the bytes
/// that they do between CPUs on one network.
inline constexpr std::size_t kFastestPace = 8;

class Prefill {
 public:
  /// A sequence that is in the step.
  struct Claim {
    std::string client;
    SequenceShape shape;
    std::size_t filled = 0;   ///< Slots, before the step.
    std::size_t granted = 0;  ///< Tokens of its prompt, in the step.

    [[nodiscard]] bool wants_more() const {
      return filled + granted < static_cast<std::size_t>(shape.prompt_end());
    }
  };

  explicit Prefill(const ModelConfig& config) : config_(config) {}

  /// Multiplies every budget.
  void set_pace(std::size_t pace) { pace_ = pace; }

  /// Grants at least one token, if any is wanted. Clients get equal costs over time, and so do one client's
  /// prompts of different padded lengths. Among the rest, the earlier in `claims` goes first.
  void share(std::span<Claim> claims);

 private:
  /// What has been granted, beyond what the least served has had.
  struct Lead {
    std::size_t cost = 0;
    std::map<int, std::size_t> by_length;
  };

  [[nodiscard]] std::size_t token_cost() const;
  [[nodiscard]] std::size_t next_cost(const Claim& claim, bool is_alone) const;
  void level(std::span<const Claim> claims);

  const ModelConfig& config_;
  std::size_t pace_ = 1;
  std::map<std::string, Lead> leads_;
};

}  // namespace tercet
