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

/// For each four pieces and each subset of them, the sums of their three coefficients. `function` maps
/// inputs to outputs, both in units of their last place.
std::vector<Word> tabulate(const std::function<double(double)>& function, const LineTable& table);

struct LineValue {
  Signed value;  ///< The function at x modulo the table's length.
  Word borrow;   ///< An XOR share of the borrow out of h, for comparisons on the bits above it.
};

/// Evaluates the table at masked `x`, modulo 2^bits, for up to 40. Two rounds.
template <int Round, class Lane>
TERCET_INLINE LineValue look_up(Lane& lane, const LineTable& table, Word x, int bits) {
  const int place = static_cast<int>(low_bits(~x >> table.shift, table.index_bits));
  const Wide unit = Wide{1} << place;
  const Wide one_hot = deal_one_hot<Round>(lane, place, table.index_bits);
  const Wide below = one_hot & (unit - 1);
  const Word centred = low_bits(x, table.shift) - (Word{1} << (table.shift - 1));  // z, or the helper's u

  // As integers, the first evaluator's bits less the second's are a one-hot times a sign. Rotated by m's
  // index, it points at piece h.
  Word c0 = 0;
  Word c1 = 0;
  Word c2 = 0;
  if constexpr (!Lane::kHelper) {
    const Wide rotated = one_hot >> place | one_hot << 1 << (127 - place);
    for (int half = 0; half < table.index_bits - 5; ++half) {
      auto subsets = static_cast<Word>(rotated >> (64 * half));
      for (int group = 16 * half; group < 16 * half + 16; ++group, subsets >>= 4) {
        const Word* sums = table.sums + 3 * (16 * group + (subsets & 15));
        c0 += sums[0];
        c1 += sums[1];
        c2 += sums[2];
      }
    }
  }
  const Word direction = lane.is_first() ? 1 : ~Word{0};

  const int drop = LineTable::kGuardBits - table.slope_bits();
  const int slope_ring = table.slope_bits() + 3;
  const Small<Word> slope(
      lane, lane.template open<Round>(direction * (c1 + 2 * c2 * centred), slope_ring, drop), slope_ring);
  Word term = direction * (c0 + (c1 + c2 * centred) * centred) -
              (times_known<Round + 1>(lane, slope, centred, bits + table.slope_bits()) << drop);
  if (table.curved) {
    constexpr int kDrop = LineTable::kGuardBits - LineTable::kCurveBits;
    const Small<Word> curve(lane, lane.template open<Round>(direction * c2, LineTable::kCurveRing, kDrop),
                            LineTable::kCurveRing);
    term += times_known<Round + 1>(lane, curve, centred * centred, bits + LineTable::kCurveBits) << kDrop;
  }
  return {
      {lane.template open<Round + 1>(term, bits, LineTable::kGuardBits), 2 * Word{(one_hot & unit) != 0} - 1},
      parity(static_cast<Word>(below) ^ static_cast<Word>(below >> 64))};
}

}  // namespace tercet::masked
