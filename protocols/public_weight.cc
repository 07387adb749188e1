#include "protocols/public_weight.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/device.h"
#include "core/digest.h"
#include "core/fixed_point.h"

namespace tercet {
namespace {

/// The least power of two of which `largest` is at most kLargestShort multiples.
double step_for(double largest) {
  const double step = std::ldexp(1, std::ilogb(std::max(largest, 0x1p-100)) - 14);
  return largest <= kLargestShort * step ? step : 2 * step;
}

/// To the nearest whole number, as std::rint() but in vectors on any processor. For magnitudes below 2^22.
float nearest(float value) {
  constexpr float kShifter = 0x1.8p23F;
  return value + kShifter - kShifter;
}

}  // namespace

void round_to_shorts(Weight& weight) {
  for_each_row(weight, [&](std::size_t index) {
    const std::span<float> row = weight.row(index);
    const auto step = static_cast<float>(step_for(largest_magnitude(row)));
    for (float& value : row) value = nearest(value * (1 / step)) * step;
  });
}

std::vector<Word> encode_public(const Weight& weight, WeightUse use, int fraction) {
  std::vector<Word> words(public_words(weight.rows, weight.columns, use));
  if (use == WeightUse::plain) {
    std::ranges::transform(weight.values, words.begin(),
                           [&](float value) { return to_fixed(value, fraction); });
    return words;
  }
  for_each_row(weight, [&](std::size_t index) {
    const std::span<const float> row = weight.row(index);
    const double scale = std::max(1.0, step_for(std::ldexp(largest_magnitude(row), fraction)));
    const auto factor = static_cast<float>(std::ldexp(1 / scale, fraction));
    words[index] = static_cast<Word>(scale);
    auto* out = reinterpret_cast<std::byte*>(&words[weight.rows]) + index * row.size() * sizeof(std::int16_t);
    for (std::size_t j = 0; j < row.size(); ++j) {
      const auto number = static_cast<std::int16_t>(nearest(row[j] * factor));
      std::memcpy(out + j * sizeof number, &number, sizeof number);
    }
  });
  return words;
}

std::size_t public_words(std::size_t rows, std::size_t columns, WeightUse use) {
  const std::size_t size = element_count({rows, columns});
  return use == WeightUse::plain ? size : rows + divide_up(size, 4);
}

std::string digest_of_public(std::span<const Word> words) {
  return to_hex(Sha256().add(std::as_bytes(words)).finish());
}

}  // namespace tercet
