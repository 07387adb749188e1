#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <queue>
#include <utility>
#include <vector>

#include "models/tokenizer/word_model.h"

namespace tercet {

struct Merge {
  double rank = 0;  ///< The lowest goes first, and among equals the leftmost.
  std::int32_t id = 0;
};

/// Joins neighbours for as long as `find(left, right)` gives a Merge. Pieces form a linked list and candidate
/// merges a heap, so n pieces take n log n steps.
template <class Find>
void merge_pieces(std::vector<Piece>& pieces, const Find& find) {
  constexpr std::int32_t absorbed = std::numeric_limits<std::int32_t>::min();
  constexpr std::size_t none = std::numeric_limits<std::size_t>::max();
  std::vector<std::size_t> previous(pieces.size());
  std::vector<std::size_t> next(pieces.size());
  for (std::size_t at = 0; at < pieces.size(); ++at) {
    previous[at] = at == 0 ? none : at - 1;
    next[at] = at + 1 == pieces.size() ? none : at + 1;
  }
  const auto merge_at = [&](std::size_t left) -> const Merge* {
    if (left == none || pieces[left].id == absorbed || next[left] == none) return nullptr;
    return find(pieces[left], pieces[next[left]]);
  };

  using Candidate = std::pair<double, std::size_t>;  // Rank, then position.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto propose = [&](std::size_t left) {
    if (const Merge* found = merge_at(left)) candidates.emplace(found->rank, left);
  };
  for (std::size_t at = 0; at < pieces.size(); ++at) propose(at);

  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* found = merge_at(left);
    if (found == nullptr || found->rank != rank) continue;  // A better merge took one of the two.
    const std::size_t right = next[left];
    pieces[left].id = found->id;
    pieces[left].end = pieces[right].end;
    pieces[right].id = absorbed;
    next[left] = next[right];
    if (next[left] != none) previous[next[left]] = left;
    propose(previous[left]);
    propose(left);
  }
  std::erase_if(pieces, [](const Piece& piece) { return piece.id == absorbed; });
}

}  // namespace tercet
