#include "protocols/public_weight.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/digest.h"
#include "core/error.h"
#include "core/fixed_point.h"
#include "core/mersenne.h"
#include "sharing/launch.h"
#include "sharing/layout.h"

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

void check_public(const TensorShare& tensor, WeightUse use, std::string_view digest) {
  if (digest_of_public(*tensor.clear) != digest)
    fail(ErrorKind::bad_input, "public weight ", tensor.name,
         " does not have the digest that the model's card gives it");
  if (use == WeightUse::plain) return;
  const std::span<const std::byte> shorts = std::as_bytes(std::span(*tensor.clear).subspan(tensor.rows));
  std::int16_t largest = 0;
  for (std::size_t i = 0; i < shorts.size() / sizeof largest; ++i) {
    std::int16_t number = 0;
    std::memcpy(&number, &shorts[i * sizeof number], sizeof number);
    largest = std::max(largest, number);
  }
  if (largest > kLargestShort)
    fail(ErrorKind::bad_input, "public weight ", tensor.name, " has a number that is too large");
}

PublicMatrix::PublicMatrix(Device& device, const TensorShare& tensor, WeightUse use)
    : is_table(use == WeightUse::table) {
  const std::span<const Word> words = *tensor.clear;
  ensure(words.size() == public_words(tensor.rows, tensor.columns, use), tensor.name, " has the wrong size");
  const std::span<const Word> factors = words.first(tensor.rows);
  const std::span<const Word> numbers = words.subspan(tensor.rows);
  const MatrixShape shape =
      is_table ? MatrixShape{1, tensor.columns, tensor.rows} : MatrixShape{1, tensor.rows, tensor.columns};
  shorts = device.pack_as({.transposed = is_table, .shorts = true}, device.upload_words(numbers), shape, 64);
  if (std::ranges::any_of(factors, [](Word factor) { return factor != 1; }))
    scales = device.upload_words(factors);
}

Buffer PublicMatrix::multiply(Device& device, const Buffer& left, int bits) const {
  const auto scaled = [&](const Buffer& x) {
    if (scales.size() == 0) return x;
    Buffer out = device.allocate(x.size());
    launch(device, Product{x.data(), scales.data(), each_row(scales.size()), out.data()}, out.size());
    return out;
  };
  const Buffer sums =
      device.multiply(is_table ? scaled(left) : left, left.size() / shorts.shape.depth, shorts, bits);
  return is_table ? sums : scaled(sums);
}

ReplicatedShare share_of_public(std::span<const Word> numbers, int party, Modulus modulus) {
  const Component zeros = {.words = std::vector<Word>(numbers.size())};
  Component whole = {.words = {numbers.begin(), numbers.end()}};
  if (modulus == Modulus::mersenne) {
    for (Word& word : whole.words) word = mersenne::from_signed(static_cast<std::int64_t>(word));
  }
  return {party == 0 ? whole : zeros, party == 2 ? whole : zeros};
}

}  // namespace tercet
