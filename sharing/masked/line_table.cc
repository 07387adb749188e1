#include "sharing/masked/line_table.h"

#include <array>

#include "core/fixed_point.h"

namespace tercet::masked {

std::vector<Word> tabulate(const std::function<double(double)>& function, int index_bits, int shift) {
  const double half = 1 << (shift - 1);
  // The mean over one piece's length, by Simpson's rule. Fitting it leaves the error without bias.
  const auto mean = [&](double x) { return (function(x - half) + 4 * function(x) + function(x + half)) / 6; };

  const int pieces = 1 << index_bits;
  std::vector<Word> sums(pieces / 4 * 16 * 3);
  for (int piece = 0; piece < pieces; ++piece) {
    const double centre = piece * 2 * half;
    const double left = mean(centre - half);
    const double middle = mean(centre);
    const double right = mean(centre + half);
    const std::array coefficients = {middle, (right - left) / (2 * half),
                                     (right - 2 * middle + left) / (2 * half * half)};
    for (int subset = 0; subset < 16; ++subset) {
      if (bit_at(subset, piece % 4) == 0) continue;
      for (int i = 0; i < 3; ++i) {
        sums[3 * (piece / 4 * 16 + subset) + i] += to_fixed(coefficients.at(i), LineTable::kGuardBits);
      }
    }
  }
  return sums;
}

}  // namespace tercet::masked
