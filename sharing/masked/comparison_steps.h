#pragma once

// Steps that compare. protocols/masked/comparisons.h describes each.

#include "sharing/masked/gadgets.h"

namespace tercet::masked {

struct SignStep {
  static constexpr int kRounds = 2;
  const Word* in;
  Chunks chunks;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, bit_terms<2>(lane, is_negative<0>(lane, lane.load(in, i), chunks), ring));
  }
};

/// The sign in two parts: the borrow out of the low `split` bits, and then the rest.
struct WideSignStep {
  static constexpr int kRounds = 4;
  const Word* in;
  int split;
  Chunks low;
  Chunks high;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word x = lane.load(in, i);
    const Word borrow = is_negative<0>(lane, low_bits(x, split), low);
    const Word borrow_share = lane.template deal_bits<2>(borrow, 1) ^ lane.once(borrow);
    lane.store(out, i, bit_terms<4>(lane, is_negative<2, true>(lane, x >> split, high, borrow_share), ring));
  }
};

/// One level of a tournament: the largest of each `radix` neighbours, by comparing all pairs.
struct MaxStep {
  static constexpr int kRounds = 4;
  static constexpr int kMaxRadix = 8;
  const Word* in;
  int radix;
  int bits;
  int carried;  ///< Low bits that go with the winner, but are not compared.
  Chunks chunks;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    // Byte a of `wins` has a masked bit for each rival of candidate a. The earlier one wins a tie.
    const std::size_t group = i * radix;
    Word wins = 0;
    for (int a = 0; a < radix; ++a) {
      for (int b = a + 1; b < radix; ++b) {
        const Word lead = (lane.load(in, group + a) >> carried) - (lane.load(in, group + b) >> carried);
        const Word b_wins = is_negative<0>(lane, lead, chunks);
        wins |= b_wins << (8 * b + a) | (b_wins ^ lane.constant(1)) << (8 * a + b - 1);
      }
    }
    const Word first = lane.load(in, group);
    Word best = lane.term(first);
    for (int a = 1; a < radix; ++a) {
      best += select<3>(lane, all_set<2>(lane, wins >> (8 * a), radix - 1), lane.load(in, group + a) - first,
                        bits);
    }
    lane.store(out, i, lane.template open<3>(best, bits));
  }
};

}  // namespace tercet::masked
