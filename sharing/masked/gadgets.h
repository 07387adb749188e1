#pragma once

// Small protocols on one element, from which the steps are built. `Round` is the first round that a
// gadget uses, so gadgets called with the same one run side by side. docs/protocols.md has the algebra.

#include "sharing/masked/lane.h"

namespace tercet::masked {

/// A masked x with |x| < 2^(bits − 2), as whole numbers: x = seen − λ + 2^bits·b·t. With an offset x is
/// non-negative and its top bit clear, so m − λ wraps just when λ has its top bit set and m has not.
template <class Number>
struct Small {
  template <class Lane>
  TERCET_INLINE Small(const Lane& lane, WordOf<Lane> x, int bits) : bits(bits) {
    const Word offset = lane.constant(Word{1} << (bits - 2));
    const auto shifted = low_bits(x + offset, bits);
    seen = Number{shifted} - offset;
    top = (shifted >> (bits - 1)) ^ lane.constant(1);
  }

  Number seen;          ///< At the helper, λ.
  WordsOf<Number> top;  ///< The evaluators' b, or the helper's t.
  int bits;

  /// b times `number`, moved above the bits of x.
  [[nodiscard]] TERCET_INLINE Number if_wrapped(Number number) const {
    return (number & -Number{top}) << bits;
  }
};

/// Widens masked `x` from `bits` to `ring` bits, exactly. Needs |x| < 2^(bits − 2). One round.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> extend(Lane& lane, WordOf<Lane> x, int bits, int ring) {
  const Small<WordOf<Lane>> small(lane, x, bits);
  const auto mask_top = lane.template deal<Round>(small.top, ring - bits);
  return small.seen + (lane.template open<Round>(small.top * mask_top, ring - bits) << bits);
}

/// From terms modulo 2^bits of a number from 0 to 2^(bits − 1) − 1, terms of it modulo 2^ring, of which the
/// helper's is 0. One round, of one bit: two such terms wrap just when either has its top bit set.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> lift(Lane& lane, WordOf<Lane> term, int bits, int ring) {
  const auto own = low_bits(term + lane.template deal<Round>(term, bits), bits);
  const auto top = own >> (bits - 1);
  const Both<WordOf<Lane>> tops = lane.template swap<Round>(top, 1);
  const auto pads = lane.template deal<Round + 1>(tops.own & tops.other, ring - bits);
  const auto both =
      top * tops.other - lane.once(tops.own & tops.other) + (1 - 2 * (tops.own ^ tops.other)) * pads;
  return Lane::kHelper ? 0 : own - ((top - both) << bits);
}

template <class Number>
struct Opened {
  Number masked;
  Number operand;
};

/// Opens terms of which the helper's is 0. The two pads are then the halves of the mask, so the operand needs
/// no dealing. One round.
template <int Round, class Number, class Lane>
TERCET_INLINE Opened<Number> open_pair(Lane& lane, Number term, int bits) {
  const Both<Number> both = lane.template swap<Round, Number>(term, bits);
  const Number masked = both.own + both.other;
  return {masked, Lane::kHelper ? lane.b_less_a(both) : masked - 2 * (both.own - term)};
}

/// The evaluators' terms of a Small, and their parts of λ and t, from which those are made.
template <class Number>
struct SmallTerms {
  Number term;
  Number mask;
  Number top;
};

/// Modulo 2^ring, for a ring wider than `x`. The helper's term is 0. No round.
template <int Round, class Number, class Lane>
TERCET_INLINE SmallTerms<Number> small_terms(Lane& lane, const Small<Number>& x, int ring) {
  const Number mask = lane.template deal<Round, Number>(x.seen, ring);
  const Number top = lane.template deal<Round, Number>(x.top, ring - x.bits);
  return {lane.template once<Number>(x.seen) - mask + x.if_wrapped(top), mask, top};
}

/// Terms of the square of `x`, modulo 2^ring, given its `terms` in at least that ring. No round.
template <int Round, class Number, class Lane>
TERCET_INLINE Number square(Lane& lane, const Small<Number>& x, const SmallTerms<Number>& terms, int ring) {
  const Number rest = lane.template deal<Round, Number>(
      ((Number{1} << (x.bits - 1)) - x.seen) & -Number{x.top}, ring - x.bits - 1);
  if (Lane::kHelper) return x.seen * x.seen;
  return x.seen * (lane.template once<Number>(x.seen) - 2 * terms.mask) +
         2 * x.if_wrapped(x.seen * terms.top + rest);
}

/// Terms of `x` times a `factor` that the helper knows, and has dealt as `part`, modulo 2^ring. No round.
template <int Round, class Number, class Lane>
TERCET_INLINE Number times_dealt(Lane& lane, const Small<Number>& x, Number factor, Number part, int ring) {
  const Number wrap = lane.template deal<Round, Number>(factor & -Number{x.top}, ring - x.bits);
  return Lane::kHelper ? -factor * x.seen : part * x.seen + x.if_wrapped(wrap);
}

/// The same, and deals the factor.
template <int Round, class Number, class Lane>
TERCET_INLINE Number times_known(Lane& lane, const Small<Number>& x, Number factor, int ring) {
  const Number part = lane.template deal<Round, Number>(factor, ring);
  return times_dealt<Round>(lane, x, factor, part, ring);
}

/// Terms, modulo 2^ring, of a masked bit. No round.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> bit_terms(Lane& lane, WordOf<Lane> bit, int ring) {
  const auto mask = lane.template deal<Round>(bit, ring);
  return lane.once(bit) + (1 - 2 * bit) * mask;
}

/// Terms, modulo 2^ring, of masked `bit` times masked `x`. No round.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> select(Lane& lane, WordOf<Lane> bit, WordOf<Lane> x, int ring) {
  const auto chosen = bit_terms<Round>(lane, bit, ring);
  const auto correction = lane.template deal<Round>(x * (1 - 2 * bit), ring);
  return Lane::kHelper ? -x * bit : x * chosen - bit * correction;
}

/// Terms of masked `x` where the evaluators' `key` equals the helper's, and of 0 elsewhere. Keys have `bits`
/// bits. No round: the helper deals an answer for each key.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> select_if_equal(Lane& lane, WordOf<Lane> key, int bits, WordOf<Lane> x, int ring) {
  if (bits == 1) return select<Round>(lane, key ^ lane.constant(1), x, ring);
  const auto is_key = [&key](Word seen) { return one_if_equal(key, seen); };
  const auto chosen = lane.template deal_table<Round>(1 << bits, key, ring, is_key);
  // The helper's own term is the answer for the last key, and the others are dealt less that.
  const auto last = is_key(ones(bits));
  const auto mask = lane.template deal_table<Round>(static_cast<int>(ones(bits)), key & (last - 1), ring,
                                                    [&](Word seen) { return (is_key(seen) - last) * x; });
  return Lane::kHelper ? -last * x : chosen * x - (mask & (last - 1));
}

/// A masked value that is still to be multiplied by a sign, +1 or −1, that the helper alone knows.
template <class Words>
struct Signed {
  Words masked;
  Words sign;
};

/// As select(), and removes the sign.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> select(Lane& lane, WordOf<Lane> bit, Signed<WordOf<Lane>> x, int ring) {
  const auto chosen =
      lane.template deal_table<Round>(2, bit, ring, [&](Word seen) { return x.sign * (seen ^ bit); });
  const auto correction = lane.template deal<Round>(x.masked * x.sign * (1 - 2 * bit), ring);
  return Lane::kHelper ? -x.masked * x.sign * bit : x.masked * chosen - bit * correction;
}

}  // namespace tercet::masked
