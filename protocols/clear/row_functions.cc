#include "protocols/clear/row_functions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/offset_bias.h"
#include "protocols/clear/float_rows.h"
#include "protocols/numerics.h"

namespace tercet {
namespace {

/// A row in the formats of one tier, and its sum of squares.
template <class Number>
struct MeasuredRow {
  MeasuredRow(const ClearArithmetic<Number>& arithmetic, ClearTensor<Number> exact,
              const std::string& rounded, const std::string& squares, double floor)
      : row(arithmetic.in_format(std::move(exact), rounded)), sum(floor) {
    for (std::size_t j = 0; j < row.numbers.size(); ++j) sum += row.real(j) * row.real(j);
    ClearTensor<Number> checked = arithmetic.zeros(1, squares);
    checked.set(0, sum);
    static_cast<void>(arithmetic.in_format(std::move(checked), squares));
  }

  ClearTensor<Number> row;
  double sum;
};

template <class Number>
MeasuredRow<Number> measure(const ClearArithmetic<Number>& arithmetic, const ClearTensor<Number>& row,
                            double epsilon, const std::string& name) {
  const std::size_t width = row.numbers.size();
  const auto with_floor = [&](const std::string& rounded, const std::string& squares) {
    double floor = static_cast<double>(width) * epsilon;
    if constexpr (kFixed<Number>) {
      const Format& format = arithmetic.plan.tensor(squares);
      floor = std::ldexp(norm_floor(format, width, epsilon), -format.fraction);
    }
    return MeasuredRow(arithmetic, row, rounded, squares, floor);
  };
  if (!kFixed<Number> || !arithmetic.plan.tensors.contains(name + ".fine"))
    return with_floor(name + ".input", name + ".squares");
  MeasuredRow coarse(arithmetic, row, name + ".input", name + ".squares", 0);
  if (coarse.sum >= short_row_limit(arithmetic.plan.tensor(name + ".fine_squares"))) return coarse;
  return with_floor(name + ".fine", name + ".fine_squares");
}

/// Sets `count` weights from `first` to 2^(score − the largest score), or to 0 for a key that is not present.
/// Returns their sum.
template <class Number>
double weigh(ClearTensor<Number>& scores, std::size_t first, std::size_t count, std::span<const int> present,
             ClearTensor<Number>& weights) {
  constexpr Number kLowest =
      kFixed<Number> ? std::numeric_limits<Number>::min() : -std::numeric_limits<Number>::infinity();
  const std::span<Number> row = std::span(scores.numbers).subspan(first, count);
  for (std::size_t j = 0; j < std::min(count, present.size()); ++j) {
    if (present[j] == 0) row[j] = kLowest;
  }
  if constexpr (kFixed<Number>) {
    const double max = from_fixed(std::ranges::max(row), scores.fraction);
    double sum = 0;
    for (std::size_t j = first; j < first + count; ++j) {
      if (scores.numbers[j] != kLowest) weights.set(j, std::exp2(scores.real(j) - max));
      sum += weights.real(j);
    }
    return sum;
  } else {
    return float_rows::powers_of_two(row, std::span(weights.numbers).subspan(first, count));
  }
}

}  // namespace

template <class Number>
ClearTensor<Number> norm_rows(const ClearArithmetic<Number>& arithmetic, const ClearTensor<Number>& x,
                              std::size_t width, const NormOptions& options, const std::string& name) {
  ClearTensor<Number> y = arithmetic.zeros(x.numbers.size(), name);
  for (std::size_t first = 0; first < x.numbers.size(); first += width) {
    const auto [row, sum] = measure(arithmetic, x.part(first, 1, width, width), options.epsilon, name);
    const double factor = sum > 0 ? options.length / std::sqrt(sum) : 0;
    for (std::size_t j = 0; j < width; ++j) y.set(first + j, row.real(j) * factor);
  }
  return y;
}

template <class Number>
void attend(const ClearArithmetic<Number>& arithmetic, const AttentionTensors<Number>& tensors,
            const AttentionHead& head, const std::string& name) {
  const auto& [queries, keys, group, causal, present] = head;
  const std::size_t rows = queries.count * group;  // Those of one token are neighbours.
  ClearTensor<Number> products = arithmetic.dot_with_rows(
      tensors.query.part(queries.first, queries.count, queries.stride, group * queries.width), tensors.key,
      keys);
  for (std::size_t i = 0; !tensors.bias.empty() && i < products.numbers.size(); ++i) {
    const int offset = static_cast<int>(i % keys.count) - static_cast<int>(i / keys.count / group);
    products.numbers[i] += tensors.bias[offset_column(offset, static_cast<int>(tensors.bias.size() / 2))];
  }
  ClearTensor<Number> scores = arithmetic.in_format(std::move(products), name + ".scores");
  ClearTensor<Number> weights = arithmetic.zeros(scores.numbers.size(), name + ".weights");
  std::vector<double> sums(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t later = causal ? queries.count - 1 - row / group : 0;
    sums[row] = weigh(scores, row * keys.count, keys.count - later, present, weights);
  }
  const ClearTensor<Number> totals = arithmetic.sum_of_rows(weights, tensors.value, keys);
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t first = queries.first + row / group * queries.stride + row % group * queries.width;
    for (std::size_t j = 0; j < queries.width; ++j)
      tensors.context.set(first + j, totals.real(row * queries.width + j) / sums[row]);
  }
}

template ClearTensor<float> norm_rows(const ClearArithmetic<float>&, const ClearTensor<float>&, std::size_t,
                                      const NormOptions&, const std::string&);
template ClearTensor<std::int64_t> norm_rows(const ClearArithmetic<std::int64_t>&,
                                             const ClearTensor<std::int64_t>&, std::size_t,
                                             const NormOptions&, const std::string&);
template void attend(const ClearArithmetic<float>&, const AttentionTensors<float>&, const AttentionHead&,
                     const std::string&);
template void attend(const ClearArithmetic<std::int64_t>&, const AttentionTensors<std::int64_t>&,
                     const AttentionHead&, const std::string&);

}  // namespace tercet
