#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "protocols/operations.h"
#include "protocols/protocol.h"
#include "sharing/replicated.h"

namespace tercet {

/// What a client sends one party: the public shape, and a share of the ids, type ids and lengths, one
/// after another.
struct BatchShare {
  int records = 0;
  int tokens = 0;
  ReplicatedShare share;
  int pooled_from = 0;  ///< As TokenBatch's.

  /// How many words a component has.
  [[nodiscard]] std::size_t words() const {
    return static_cast<std::size_t>(records) * (2 * static_cast<std::size_t>(tokens) + 1);
  }

  /// All that is public, for the parties to agree on.
  [[nodiscard]] std::string shape() const;
};

/// What one party sends the client: a freshly randomised summand of each output, modulo 2^bits. Where
/// result_copies() is 2, the next party's summands follow its own.
struct ResultShare {
  int bits = 0;
  int fraction = 0;
  std::vector<std::uint64_t> words;
};

std::array<BatchShare, 3> share_batch(const TokenBatch& batch);

/// A party's share of a batch that all three know.
BatchShare public_batch(const TokenBatch& batch, int party);

/// Leaves each party's own summands. Throws `cheating` unless the two copies of each are equal, where
/// `protocol` sends two. Every result goes through this before it is added up.
std::array<ResultShare, 3> compare_copies(std::array<ResultShare, 3> shares, Protocol protocol);

/// These add the three shares. They throw `cheating` if their sizes or formats differ.
std::vector<std::int64_t> reconstruct_integers(const std::array<ResultShare, 3>& shares);
std::vector<float> reconstruct(const std::array<ResultShare, 3>& shares);

}  // namespace tercet
