#pragma once

#include <functional>
#include <vector>

#include "core/portable.h"
#include "sharing/masked/gadgets.h"
#include "sharing/masked/sign.h"

namespace tercet::masked {

/// A function as 64 or 128 pieces, each 2^shift inputs long, from input 0 up.
///
/// A masked x is 2^shift·h + z − u, where the evaluators know z, the helper knows u, and h is secret.
/// Piece h holds a quadratic in z. Its value and slope at z give the line that fits the function best
/// over all u, so the error is at most |F″|·length²/12. A curved table evaluates the quadratic at z − u
/// instead, which costs a third opening and errs by at most |F‴|·length³/24.
///
/// Slopes must stay within ±1.9, and the coefficient of z² within ±2^−12.1.
struct LineTable {
  static constexpr int kGuardBits = 24;  ///< Extra fraction bits of the coefficients.
  static constexpr int kCurveBits = 20;  ///< Extra fraction bits of an opened curvature.
  static constexpr int kCurveRing = 10;  ///< In which that is opened.

  const Word* sums = nullptr;  ///< From tabulate(), on the device.
  int index_bits = 0;
  int shift = 0;
  bool curved = false;

  /// Extra fraction bits of an opened slope.
  [[nodiscard]] TERCET_INLINE int slope_bits() const { return curved ? 10 : 8; }
};

/// For each four pieces and each of their three coefficients, its sums over the sixteen subsets. `function`
/// maps inputs to outputs, both in units of their last place.
std::vector<Word> tabulate(const std::function<double(double)>& function, const LineTable& table);

template <class Words>
struct LineValue {
  Signed<Words> value;  ///< The function at x modulo the table's length.
  Words borrow;         ///< An XOR share of the borrow out of h, for comparisons on the bits above it.
};

/// Evaluates the table at masked `x`, modulo 2^bits, for up to 40. Two rounds.
template <int Round, class Lane>
TERCET_INLINE LineValue<WordOf<Lane>> look_up(Lane& lane, const LineTable& table, WordOf<Lane> x, int bits) {
  const auto place = as_place(low_bits(~x >> table.shift, table.index_bits));
  const auto one_hot = deal_one_hot<Round>(lane, place, table.index_bits);
  const auto below = one_hot & ((WideOf<Lane>{1} << place) - 1);
  const auto centred = low_bits(x, table.shift) - (Word{1} << (table.shift - 1));  // z, or the helper's u

  // As integers, the first evaluator's bits less the second's are a one-hot times a sign. Rotated by m's
  // index, it points at piece h.
  WordOf<Lane> c0 = 0;
  WordOf<Lane> c1 = 0;
  WordOf<Lane> c2 = 0;
  if constexpr (!Lane::kHelper) {
    const auto rotated = one_hot >> place | one_hot << 1 << (127 - place);
    for (int half = 0; half < table.index_bits - 5; ++half) {
      auto subsets = half == 0 ? low_word(rotated) : high_word(rotated);
      for (int group = 16 * half; group < 16 * half + 16; ++group, subsets >>= 4) {
        const Word* sums = table.sums + 3 * 16 * group;
        c0 += one_of_sixteen(sums, subsets & 15);
        c1 += one_of_sixteen(sums + 16, subsets & 15);
        c2 += one_of_sixteen(sums + 32, subsets & 15);
      }
    }
  }
  const Word direction = lane.is_first() ? 1 : ~Word{0};

  const int drop = LineTable::kGuardBits - table.slope_bits();
  const int slope_ring = table.slope_bits() + 3;
  const Small<WordOf<Lane>> slope(
      lane, lane.template open<Round>(direction * (c1 + 2 * c2 * centred), slope_ring, drop), slope_ring);
  WordOf<Lane> term = direction * (c0 + (c1 + c2 * centred) * centred) -
                      (times_known<Round + 1>(lane, slope, centred, bits + table.slope_bits()) << drop);
  if (table.curved) {
    constexpr int kDrop = LineTable::kGuardBits - LineTable::kCurveBits;
    const Small<WordOf<Lane>> curve(
        lane, lane.template open<Round>(direction * c2, LineTable::kCurveRing, kDrop), LineTable::kCurveRing);
    term += times_known<Round + 1>(lane, curve, centred * centred, bits + LineTable::kCurveBits) << kDrop;
  }
  return {{lane.template open<Round + 1>(term, bits, LineTable::kGuardBits),
           2 * (low_word(one_hot >> place) & 1) - 1},
          parity(low_word(below) ^ high_word(below))};
}

}  // namespace tercet::masked
