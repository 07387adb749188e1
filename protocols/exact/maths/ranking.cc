#include "protocols/exact/maths/ranking.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/exact/gates.h"

namespace tercet::exact {
namespace {

/// Each plane of the larger of two keys, and with `both` that of the smaller after it.
Function order(bool both) {
  const auto build = [both](Circuit& circuit, const Wires& bits) {
    const Wires a = part(bits, 0, bits.size() / 2);
    const Wires b = from(bits, a.size());
    const Wire swaps = ~difference(circuit, a, b).back();
    Wires out;
    for (std::size_t i = 0; i < a.size(); ++i) {
      const Wire change = circuit.both(swaps, a[i] ^ b[i]);
      out.push_back(a[i] ^ change);
      if (both) out.push_back(b[i] ^ change);
    }
    return out;
  };
  return {concat("order ", both), build};
}

/// Keys in blocks of one size. Each run has a whole number of blocks.
class Network {
 public:
  Network(Scheme& scheme, Bits keys, const Runs& runs, std::size_t block)
      : scheme_(scheme), keys_(std::move(keys)), block_(block) {
    for (std::size_t run = 0; run < runs.count(); ++run) {
      blocks_.append(divide_up(runs.length(run), block));
      for (std::size_t i = 0; i < runs.length(run); ++i) places_.push_back(runs.starts()[run] + i);
      places_.resize(blocks_.elements() * block, kNowhere);
    }
  }

  Bits largest(std::size_t count) {
    for (std::size_t size = 2; size <= block_; size *= 2) {
      exchange(size - 1);
      sort_bitonic(size / 2);
    }
    while (blocks_.elements() > blocks_.count()) {
      merge_pairs();
      sort_bitonic(block_);
    }
    Indices best;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      if (i % block_ < count) best.push_back(places_[i]);
    }
    return scheme_.take(keys_, best);
  }

 private:
  Bits compare(const Indices& left, const Indices& right, bool both) {
    scheme_.settle();
    return scheme_.evaluate(order(both), {scheme_.take(keys_, left), scheme_.take(keys_, right)});
  }

  /// Puts the larger first, of each two keys whose positions differ in the bits of `mask`.
  void exchange(std::size_t mask) {
    Indices left;
    Indices right;
    const std::size_t smaller = round_up(places_.size() / 2, 64);
    for (std::size_t i = 0; i < places_.size(); ++i) {
      if ((i ^ mask) < i) continue;
      left.push_back(std::exchange(places_[i], left.size()));
      right.push_back(std::exchange(places_[i ^ mask], smaller + right.size()));
    }
    keys_ = compare(left, right, true).merged(2);
  }

  void sort_bitonic(std::size_t size) {
    for (std::size_t distance = size / 2; distance > 0; distance /= 2) exchange(distance);
  }

  /// The larger of one sorted block and another in reverse are the best of both, as a bitonic block.
  void merge_pairs() {
    Indices left;
    Indices right;
    Runs merged;
    for (std::size_t run = 0; run < blocks_.count(); ++run) {
      const std::size_t end = blocks_.starts()[run + 1];
      for (std::size_t block = blocks_.starts()[run]; block < end; block += 2) {
        for (std::size_t i = 0; i < block_; ++i) {
          left.push_back(places_[block * block_ + i]);
          right.push_back(block + 1 < end ? places_[(block + 2) * block_ - 1 - i] : kNowhere);
        }
      }
      merged.append(divide_up(blocks_.length(run), 2));
    }
    keys_ = compare(left, right, false);
    blocks_ = std::move(merged);
    places_.resize(left.size());
    std::iota(places_.begin(), places_.end(), 0);
  }

  Scheme& scheme_;
  Bits keys_;
  std::size_t block_;
  Runs blocks_;     // Of each run.
  Indices places_;  // Where each position's key lies in `keys_`.
};

}  // namespace

Bits largest(Scheme& scheme, const Bits& keys, const Runs& runs, std::size_t count) {
  return Network(scheme, keys, runs, std::bit_ceil(count)).largest(count);
}

Ranked best_of(Scheme& scheme, const Bits& scores, std::size_t width, std::size_t count) {
  Indices inverted(scores.count);
  for (std::size_t i = 0; i < inverted.size(); ++i) inverted[i] = ~(i % width);
  const int place_bits = index_bits(width);
  const Bits keys = {
      join(scheme.device(), std::array{scheme.known_bits(inverted, place_bits).parts, scores.parts}),
      scores.count};
  const Bits best = largest(scheme, keys, Runs(scores.count / width, width), count);
  const Function invert = {"not", [](Circuit&, const Wires& bits) { return flipped(bits); }};
  return {best.slice(place_bits, scores.planes()), scheme.evaluate(invert, {best.slice(0, place_bits)})};
}

}  // namespace tercet::exact
