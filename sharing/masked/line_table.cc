#include "sharing/masked/line_table.h"

#include <array>
#include <numbers>

#include "core/fixed_point.h"

namespace tercet::masked {

std::vector<Word> tabulate(const std::function<double(double)>& function, const LineTable& table) {
  const double half = 1 << (table.shift - 1);
  // Lines fit the mean over one piece's length, by Simpson's rule, which leaves the error without bias.
  // Curves go through the function itself, at the Chebyshev nodes of the two lengths over which z − u ranges.
  const auto fitted = [&](double x) {
    return table.curved ? function(x) : (function(x - half) + 4 * function(x) + function(x + half)) / 6;
  };
  const double step = table.curved ? std::numbers::sqrt3 * half : half;

  const int pieces = 1 << table.index_bits;
  std::vector<Word> sums(pieces / 4 * 16 * 3);
  for (int piece = 0; piece < pieces; ++piece) {
    const double centre = piece * 2 * half;
    const double left = fitted(centre - step);
    const double middle = fitted(centre);
    const double right = fitted(centre + step);
    const std::array coefficients = {middle, (right - left) / (2 * step),
                                     (right - 2 * middle + left) / (2 * step * step)};
    for (int subset = 0; subset < 16; ++subset) {
      if (bit_at(subset, piece % 4) == 0) continue;
      for (int i = 0; i < 3; ++i) {
        sums[(piece / 4 * 3 + i) * 16 + subset] += to_fixed(coefficients.at(i), LineTable::kGuardBits);
      }
    }
  }
  return sums;
}

}  // namespace tercet::masked
