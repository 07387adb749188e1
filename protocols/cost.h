#pragma once

#include <cstddef>

namespace tercet {

/// What a protocol sends, summed over the parties. Each message is then rounded up to whole bytes.
struct Cost {
  std::size_t online_bits = 0;
  std::size_t offline_bits = 0;
  int rounds = 0;

  /// One after the other.
  Cost operator+(const Cost& other) const {
    return {online_bits + other.online_bits, offline_bits + other.offline_bits, rounds + other.rounds};
  }

  /// For `count` elements at once.
  Cost operator*(std::size_t count) const { return {online_bits * count, offline_bits * count, rounds}; }

  /// The cost of running this beside something that takes at least as many rounds.
  [[nodiscard]] Cost overlapped() const { return {online_bits, offline_bits, 0}; }

  bool operator==(const Cost&) const = default;
};

}  // namespace tercet
