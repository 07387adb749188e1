#pragma once

// Products that are rounded straight into the ring of the next matrix product. protocols/masked/products.h
// describes each.

#include "sharing/local_kernels.h"
#include "sharing/masked/gadgets.h"

namespace tercet::masked {

/// How a step opens one of its inputs.
struct Opening {
  TermReader in;
  int drop = 0;
  int bits = 0;

  template <class Lane>
  TERCET_INLINE WordOf<Lane> run(Lane& lane, std::size_t i) const {
    return lane.template open<0>(lane.load(in, i), bits, drop);
  }
};

/// How a step turns the wide terms of a product into an operand, or into terms of a word.
struct Landing {
  int drop = 0;
  int ring = 0;
  int bits = 0;  ///< If not 0, the result is small in this many bits, and terms will do.

  [[nodiscard]] TERCET_INLINE int opened_bits() const { return bits > 0 ? bits : ring; }
  [[nodiscard]] TERCET_INLINE int wide_ring() const { return opened_bits() + drop; }

  template <int Round, class Lane>
  TERCET_INLINE WordOf<Lane> run(Lane& lane, WideOf<Lane> term) const {
    const auto masked = low_word(lane.template open<Round, WideOf<Lane>>(term, opened_bits(), drop));
    if (bits == 0) return lane.template operand<Round + 1>(masked, ring);
    const Small<WordOf<Lane>> x(lane, masked, bits);
    return lane.term(x.seen) + x.if_wrapped(lane.template deal<Round + 1>(x.top, ring - bits));
  }
};

/// Stores the opened value, its wide terms, and with a `squares_ring` those of its square.
struct FactorStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  Opening opening;
  int ring;
  int squares_ring;
  std::size_t stride;
  Word* out;

  [[nodiscard]] std::size_t words_each() const { return squares_ring > 0 ? 5 : 3; }

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const auto masked = opening.run(lane, i);
    const Small<WideOf<Lane>> x(lane, masked, opening.bits);
    const SmallTerms<WideOf<Lane>> terms = small_terms<1>(lane, x, ring);
    lane.store(out, i, masked);
    if (!Lane::kHelper) lane.store_wide(out + stride, stride, i, terms.term);
    if (squares_ring > 0)
      lane.store_wide(out + 3 * stride, stride, i, square<1>(lane, x, terms, squares_ring));
  }
};

/// What a FactorStep stored, times what an InverseStep stored for its row.
struct ScaleStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  const Word* masked;
  WideWords terms;
  int bits;
  WideWords factor_operands;
  WideWords factors;
  std::uint32_t width;
  int ring;  ///< Of the product.
  Landing landing;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Small<WideOf<Lane>> x(lane, lane.load(masked, i), bits);
    const auto row = lane.index(i) / width;
    const auto factor = lane.gather(factors, row);
    const auto mask_part = (factor - lane.gather(factor_operands, row)) >> 1;
    const auto by_mask = times_dealt<0>(lane, x, factor, mask_part, ring);
    lane.store(out, i, landing.run<0>(lane, (Lane::kHelper ? 0 : factor * lane.load(terms, i)) - by_mask));
  }
};

struct ProductStep {
  static constexpr int kRounds = 2;
  static constexpr bool kOnVectors = true;
  Opening left;
  Opening right;
  int ring;  ///< Of the product. It is wider than the two factors together.
  Landing landing;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Small<WideOf<Lane>> x(lane, left.run(lane, i), left.bits);
    const Small<WideOf<Lane>> y(lane, right.run(lane, i), right.bits);
    const auto by_seen = y.seen * small_terms<1>(lane, x, ring).term;
    const auto by_mask = times_known<1>(lane, x, y.seen, ring);
    // The evaluators will multiply this by a bit of their own, so the helper keeps no term of it.
    const auto by_top = times_known<1>(lane, x, WideOf<Lane>{y.top}, ring - y.bits);
    const auto dealt = lane.template deal<1, WideOf<Lane>>(by_top, ring - y.bits);
    lane.store(
        out, i,
        landing.run<1>(lane, Lane::kHelper ? -by_mask : by_seen - by_mask + y.if_wrapped(by_top + dealt)));
  }
};

}  // namespace tercet::masked
