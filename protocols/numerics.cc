#include "protocols/numerics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace tercet {
namespace {

constexpr int kSeriesFraction = 60;

/// The cosine and sine of `turns` / 2^64 of a circle, by their series within an eighth of a circle.
std::array<std::int64_t, 2> cosine_and_sine(std::uint64_t turns) {
  const std::uint64_t quarters = (turns + (std::uint64_t{1} << 61)) >> 62;
  const auto rest = static_cast<std::int64_t>(turns - (quarters << 62));
  constexpr auto kCircle = static_cast<std::int64_t>(std::numbers::pi * 0x1p61);
  const auto angle = static_cast<std::int64_t>(__int128_t{rest} * kCircle >> 64);
  std::array<std::int64_t, 4> powers_of_i = {};
  std::int64_t term = std::int64_t{1} << kSeriesFraction;
  for (int n = 0; n < 16; ++n) {
    powers_of_i.at((n + quarters) % 4) += term;
    term = static_cast<std::int64_t>(__int128_t{term} * angle >> kSeriesFraction) / (n + 1);
  }
  return {powers_of_i[0] - powers_of_i[2], powers_of_i[1] - powers_of_i[3]};
}

}  // namespace

double evaluate(Activation activation, double x) {
  switch (activation) {
    case Activation::gelu:
      return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case Activation::gelu_tanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) / 2;
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::tanh:
      return std::tanh(x);
  }
  fail(ErrorKind::internal, "unknown activation");
}

double norm_floor(const Format& squares, std::size_t width, double epsilon) {
  constexpr double kLeastSpread = 16;
  const auto count = static_cast<double>(width);
  return std::ceil(
      std::max({count * std::ldexp(epsilon, squares.fraction), count * kLeastSpread * kLeastSpread,
                std::ldexp(1, squares.bits - 1 - kNormOctaves)}));
}

std::vector<std::int64_t> rotation_factors(const Rotation& rotation, std::size_t position, int fraction) {
  std::vector<std::int64_t> factors;
  for (const double frequency : rotation.frequencies) {
    const auto turns = static_cast<std::uint64_t>(std::ldexp(frequency / std::numbers::pi, 63));
    for (const std::int64_t factor : cosine_and_sine(turns * position)) {
      factors.push_back(((factor >> (kSeriesFraction - fraction - 1)) + 1) >> 1);
    }
  }
  return factors;
}

}  // namespace tercet
