#include "protocols/numerics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"

namespace tercet {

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

}  // namespace tercet
