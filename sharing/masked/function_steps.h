#pragma once

// Steps for non-linear functions. protocols/masked/functions.h describes each.

#include "sharing/local_kernels.h"
#include "sharing/masked/gadgets.h"
#include "sharing/masked/line_table.h"
#include "sharing/masked/sign.h"

namespace tercet::masked {

struct ReluStep {
  static constexpr int kRounds = 3;
  static constexpr bool kOnVectors = true;
  TermReader in;
  int bits;
  int drop;
  Chunks chunks;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const auto x = lane.template open<0>(lane.load(in, i), bits, drop);
    const auto positive = is_negative<1>(lane, {x}, chunks) ^ lane.constant(1);
    lane.store(out, i, select<3>(lane, positive, x, bits));
  }
};

/// `lowest` below the table, `lowest` plus the table within it, and x or `highest` above it. The table
/// is centred on zero.
struct CurveStep {
  static constexpr int kRounds = 3;
  static constexpr bool kOnVectors = true;
  TermReader in;
  int bits;
  int drop;
  LineTable table;
  Chunks chunks;  ///< Of the bits above the table's.
  Word lowest;
  Word highest;
  bool saturates;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const int table_bits = table.shift + table.index_bits;
    const auto x = lane.template open<0>(lane.load(in, i), bits, drop);
    const auto shifted = x + lane.constant(Word{1} << (table_bits - 1));
    const auto line = look_up<1>(lane, table, shifted, bits);
    auto from_start = with_borrow(shifted >> table_bits, line.borrow);
    auto from_end = with_borrow(from_start.rest - lane.constant(1), line.borrow);
    compare_chunks<1>(lane, chunks, from_start, from_end);
    const auto below = sign_of<1>(lane, from_start);
    const auto not_above = sign_of<1>(lane, from_end);
    const auto tail = (saturates ? lane.constant(highest) : x) - lane.constant(lowest);
    WordOf<Lane> y = lane.once(lowest) + select<3>(lane, not_above ^ lane.constant(1), tail, bits);
    y += select<3>(lane, below ^ not_above, line.value, bits);
    lane.store(out, i, y);
  }
};

/// 2^(x / 2^12) with 30 fraction bits, for x from 0 to 2^12. The relative error is under 5e-6.
template <class Words>
TERCET_INLINE Words power_of_two(Words x) {
  Words sum = 14'555'644;
  sum = (sum * x >> 12) + 55'868'935;
  sum = (sum * x >> 12) + 259'179'801;
  sum = (sum * x >> 12) + 744'137'444;
  return (sum * x >> 12) + (Word{1} << 30);
}

/// Terms of 2^x, and of zero from `reach` whole numbers down. With x = e + z − u, the evaluators know the
/// fraction z and the helper u, so 2^x is the product of 2^e, 2^z and 2^−u. A one-hot at e, read as a number,
/// is the first.
struct ExpStep {
  static constexpr int kRounds = 2;
  static constexpr bool kOnVectors = true;
  static constexpr int kFraction = 12;   ///< Of x, and of the helper's factor.
  static constexpr int kGuardBits = 16;  ///< The fraction of the evaluators' factor.
  const Word* in;
  int reach;
  int index_bits;
  Chunks chunks;  ///< Of the bits above the one-hot's.
  int raise;      ///< What brings 2^(e + reach + z) to the result's fraction: bits to gain,
  int drop;       ///< or to lose.
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const auto x = lane.load(in, i);
    const auto whole = (x >> kFraction) + lane.constant(reach);
    const auto fraction = low_bits(x, kFraction);
    const int length = 1 << index_bits;
    const auto place = as_place(low_bits(~whole, index_bits));
    const auto one_hot = lane.template deal_bits<0>(Word{1} << place, length);
    const auto below =
        is_negative<0>(lane, with_borrow(whole >> index_bits, parity(low_bits(one_hot, place))), chunks);

    // As numbers, the first evaluator's bits less the second's are a power of two times a sign.
    const auto rotated = low_bits((one_hot << length | one_hot) >> place, length);
    const auto power = rotated * (power_of_two(fraction) >> (30 - kGuardBits)) << raise;
    const auto most =
        lane.template open<0>(Lane::kHelper ? 0 : (lane.is_first() ? power : -power), ring + kFraction, drop);
    const auto rest = (2 * bit_at(one_hot, place) - 1) *
                      (((power_of_two((1 << kFraction) - fraction) >> (30 - kFraction)) + 1) >> 1);
    const auto part = lane.template deal<1>(rest, ring + kFraction);
    const auto value = lane.template open<1>(most * (Lane::kHelper ? -rest : part), ring, kFraction);
    lane.store(out, i, select<2>(lane, below ^ lane.constant(1), value, ring));
  }
};

}  // namespace tercet::masked
