#include "protocols/clear/float_rows.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>

#include "core/cpu_multipliers.h"

namespace tercet::float_rows {
namespace {

/// Smaller powers of two count as 0, since subnormal numbers would slow the products that follow.
constexpr float kLeastExponent = -100;
constexpr float kGreatestExponent = 128;  // Which gives infinity.

/// Calls `work(vector, first, count)` for each vector's worth of `numbers`. The last is filled with `filler`.
template <class M, class Work>
void each_vector(std::span<const float> numbers, float filler, const Work& work) {
  std::size_t i = 0;
  for (; i + M::kLanes <= numbers.size(); i += M::kLanes) {
    typename M::Vector vector = *reinterpret_cast<const typename M::InMemory*>(&numbers[i]);
    work(vector, i, M::kLanes);
  }
  if (i == numbers.size()) return;
  typename M::Vector last = typename M::Vector{} + filler;
  std::memcpy(&last, &numbers[i], (numbers.size() - i) * sizeof(float));
  work(last, i, numbers.size() - i);
}

template <std::size_t Bytes, class Vector>
float sum_of_lanes(const Vector& vector) {
  if constexpr (Bytes == 16) {
    return (vector[0] + vector[2]) + (vector[1] + vector[3]);
  } else {
    typename Lanes<float, Bytes / 2, 1, 1>::Vector halves[2];
    std::memcpy(halves, &vector, Bytes);
    return sum_of_lanes<Bytes / 2>(halves[0] + halves[1]);
  }
}

/// Replaces x by 2^x, to within 2^−22 of its value between the least and the greatest exponent. NaN stays.
template <class Vector>
void raise_two(Vector& x) {
  using Bits = typename Lanes<std::uint32_t, sizeof(Vector), 1, 1>::Vector;
  constexpr float kRounder = 0x1.8p23F + 127;  // A sum with this has the biased exponent in its low bits.
  const Vector bounded = x > kGreatestExponent ? kGreatestExponent : x;
  const Vector whole = bounded + kRounder;
  const Vector rest = (bounded - (whole - kRounder)) * std::numbers::ln2_v<float>;
  Vector series = Vector{} + 1.0F / 5040;
#pragma GCC unroll 8
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 1.0F / 2, 1.0F, 1.0F})
    series = series * rest + term;
  x = x < kLeastExponent ? 0 : series * Vector(Bits(whole) << 23);
}

/// A cache's rows lie too far apart for the processor to fetch them ahead by itself.
void prefetch_later(const float* row, const ClearRows& rows) {
  constexpr std::size_t kRowsAhead = 12;
  constexpr std::size_t kLine = 16;
  for (std::size_t k = 0; k <= rows.width; k += kLine) __builtin_prefetch(row + kRowsAhead * rows.stride + k);
}

template <class Work>
void vectorised(InstructionSet set, const Work& work) {
  with_multiplier<float>(set, 0, work);
}

}  // namespace

bool are_bfloat16(std::span<const float> numbers) {
  constexpr std::size_t kRun = 256;
  std::uint32_t bits = 0;
  for (std::size_t first = 0; first < numbers.size() && bits << 16 == 0; first += kRun) {
    for (const float x : numbers.subspan(first, std::min(kRun, numbers.size() - first)))
      bits |= std::bit_cast<std::uint32_t>(x);
  }
  return bits << 16 == 0;
}

std::vector<float> dot_with(std::span<const float> left, std::span<const float> right, const ClearRows& rows,
                            InstructionSet set) {
  const std::size_t count = left.size() / rows.width;
  std::vector<float> out(count * rows.count);
  vectorised(set, [&, rows]<class M>(const M& /*multiplier*/) {
    using InMemory = typename M::InMemory;
    const std::size_t whole = rows.width / M::kLanes * M::kLanes;
    for (std::size_t j = 0; j < rows.count; ++j) {
      const float* row = &right[rows.first + j * rows.stride];
      prefetch_later(row, rows);
      for (std::size_t i = 0; i < count; ++i) {
        const float* factors = &left[i * rows.width];
        M dot;
        for (std::size_t k = 0; k < whole; k += M::kLanes)
          dot.sum +=
              *reinterpret_cast<const InMemory*>(factors + k) * *reinterpret_cast<const InMemory*>(row + k);
        float sum = sum_of_lanes<sizeof dot.sum>(dot.sum);
        for (std::size_t k = whole; k < rows.width; ++k) sum += factors[k] * row[k];
        out[i * rows.count + j] = sum;
      }
    }
  });
  return out;
}

std::vector<float> sum_of(std::span<const float> left, std::span<const float> right, const ClearRows& rows,
                          InstructionSet set) {
  const std::size_t count = left.size() / rows.count;
  std::vector<float> out(count * rows.width);
  vectorised(set, [&, rows]<class M>(const M& /*multiplier*/) {
    using InMemory = typename M::InMemory;
    const std::size_t whole = rows.width / M::kLanes * M::kLanes;
    for (std::size_t j = 0; j < rows.count; ++j) {
      const float* row = &right[rows.first + j * rows.stride];
      prefetch_later(row, rows);
      for (std::size_t i = 0; i < count; ++i) {
        const float factor = left[i * rows.count + j];
        float* sums = &out[i * rows.width];
        for (std::size_t k = 0; k < whole; k += M::kLanes)
          *reinterpret_cast<InMemory*>(sums + k) += factor * *reinterpret_cast<const InMemory*>(row + k);
        for (std::size_t k = whole; k < rows.width; ++k) sums[k] += factor * row[k];
      }
    }
  });
  return out;
}

float powers_of_two(std::span<const float> scores, std::span<float> powers, InstructionSet set) {
  constexpr float kLowest = -std::numeric_limits<float>::infinity();
  float sum = 0;
  vectorised(set, [&]<class M>(const M& /*multiplier*/) {
    using Vector = typename M::Vector;
    Vector greatest = Vector{} + kLowest;
    each_vector<M>(scores, kLowest, [&](Vector& x, std::size_t /*first*/, std::size_t /*count*/) {
      greatest = x > greatest ? x : greatest;
    });
    float max = kLowest;
    for (std::size_t lane = 0; lane < M::kLanes; ++lane) max = std::max(max, float{greatest[lane]});
    Vector sums = {};
    each_vector<M>(scores, kLowest, [&](Vector& x, std::size_t first, std::size_t count) {
      x -= max;
      raise_two(x);
      sums += x;
      std::memcpy(&powers[first], &x, count * sizeof(float));
    });
    sum = sum_of_lanes<sizeof sums>(sums);
  });
  return sum;
}

bool activate(Activation activation, std::span<float> numbers, InstructionSet set) {
  if (activation != Activation::silu && activation != Activation::gelu_tanh) return false;
  // Both are x / (1 + exp(−ax − bx³)).
  const double a = activation == Activation::silu ? 1 : 2 * std::sqrt(2 / std::numbers::pi);
  const auto linear = static_cast<float>(-a * std::numbers::log2e);
  const float cubic = activation == Activation::silu ? 0 : linear * 0.044715F;
  vectorised(set, [&]<class M>(const M& /*multiplier*/) {
    each_vector<M>(numbers, 0, [&](typename M::Vector& x, std::size_t first, std::size_t count) {
      typename M::Vector power = x * (linear + cubic * x * x);
      raise_two(power);
      x /= 1 + power;
      std::memcpy(&numbers[first], &x, count * sizeof(float));
    });
  });
  return true;
}

}  // namespace tercet::float_rows
