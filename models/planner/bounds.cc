#include "models/planner/bounds.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "core/portable.h"
#include "models/planner/spectral_norm.h"
#include "protocols/clear/rotation.h"

namespace tercet {
namespace {

Bounds::Length at_most(double length) {
  return [length](std::size_t /*first*/, std::size_t /*count*/) { return length; };
}

std::span<const float> rows_of(const Weight& weight, std::size_t first, std::size_t count) {
  return std::span(weight.values).subspan(first * weight.columns, count * weight.columns);
}

/// Bounds the dot product of x with one row of a weight, by Cauchy–Schwarz or column by column.
double dot_bound(const Bounds& x, double x_length, std::span<const float> values, double error) {
  double squares = 0;
  double by_columns = 0;
  for (std::size_t j = 0; j < values.size(); ++j) {
    const double magnitude = std::abs(values[j]) + error;
    squares += magnitude * magnitude;
    by_columns += magnitude * x.columns[j];
  }
  return std::min(std::sqrt(squares) * x_length, by_columns);
}

}  // namespace

double Bounds::largest() const {
  return *std::max_element(columns.begin(), columns.end());
}

double Bounds::length(std::size_t first, std::size_t count) const {
  double squares = 0;
  for (const double column : std::span(columns).subspan(first, count)) squares += column * column;
  return std::min(std::sqrt(squares), length_of(first, count));
}

Bounds Bounds::loosened(double error, double factor) const {
  Bounds looser = {columns, [before = *this, error, factor](std::size_t first, std::size_t count) {
                     return before.length(first, count) * factor + error * std::sqrt(count);
                   }};
  for (double& column : looser.columns) column = column * factor + error;
  return looser;
}

Bounds Bounds::settled() const {
  return {columns, at_most(length())};
}

Bounds ball_bounds(std::size_t width, double length, std::size_t parts) {
  return {std::vector<double>(width * parts, length), [=](std::size_t first, std::size_t count) {
            const std::size_t touched = divide_up(first + count, width) - first / width;
            return length * std::sqrt(touched);
          }};
}

Bounds row_bounds(const RoundedWeight& table) {
  const std::shared_ptr<const Weight> weight = table.read();
  std::vector<double> columns(weight->columns);
  double longest = 0;
  for (std::size_t row = 0; row < weight->rows; ++row) {
    const std::span<const float> values = weight->row(row);
    double squares = 0;
    for (std::size_t j = 0; j < values.size(); ++j) {
      const double magnitude = std::abs(values[j]) + table.error;
      columns[j] = std::max(columns[j], magnitude);
      squares += magnitude * magnitude;
    }
    longest = std::max(longest, std::sqrt(squares));
  }
  return {columns, at_most(longest)};
}

Bounds sum_bounds(const Bounds& a, const Bounds& b) {
  Bounds sum = {a.columns, [a, b](std::size_t first, std::size_t count) {
                  return a.length(first, count) + b.length(first, count);
                }};
  for (std::size_t j = 0; j < sum.columns.size(); ++j) sum.columns[j] += b.columns[j];
  return sum;
}

Bounds product_bounds(ThreadPool& threads, const Bounds& x, const RoundedWeight& matrix) {
  const double x_length = x.length();
  const auto length_of = [&threads, matrix, x_length](std::size_t first, std::size_t count) {
    const std::shared_ptr<const Weight> weight = matrix.read();
    const std::span<const float> rows = rows_of(*weight, first, count);
    const double rounding = matrix.error * std::sqrt(rows.size());
    return (spectral_norm_bound(threads, rows, weight->columns) + rounding) * x_length;
  };
  const std::shared_ptr<const Weight> weight = matrix.read();
  Bounds product = {std::vector<double>(weight->rows), length_of};
  for_each_row(*weight, [&](std::size_t row) {
    product.columns[row] = dot_bound(x, x_length, weight->row(row), matrix.error);
  });
  return product;
}

Bounds gain_bounds(const Bounds& x, const RoundedWeight& gain) {
  const Bounds gains = row_bounds(gain);
  Bounds scaled = {x.columns, [x, largest = gains.largest()](std::size_t first, std::size_t count) {
                     return largest * x.length(first, count);
                   }};
  for (std::size_t j = 0; j < scaled.columns.size(); ++j) scaled.columns[j] *= gains.columns[j];
  return scaled;
}

Bounds centre_bounds(const Bounds& x, const RoundedWeight& centre) {
  const double mean = dot_bound(x, x.length(), centre.read()->values, centre.error);
  return {std::vector<double>(x.columns.size(), mean), at_most(HUGE_VAL)};
}

Bounds elementwise_bounds(const Bounds& a, const Bounds& b) {
  Bounds product = {a.columns, at_most(std::min(a.largest() * b.length(), b.largest() * a.length()))};
  for (std::size_t j = 0; j < product.columns.size(); ++j) product.columns[j] *= b.columns[j];
  return product;
}

Bounds rotation_bounds(const Bounds& x, const Rotation& rotation) {
  const std::size_t head_width = 2 * rotation.frequencies.size();
  Bounds turned = {x.columns, [x, head_width](std::size_t first, std::size_t count) {
                     const std::size_t start = first - first % head_width;
                     return x.length(start, round_up(first + count, head_width) - start);
                   }};
  for (std::size_t head = 0; head < x.columns.size(); head += head_width) {
    for (std::size_t pair = 0; pair < rotation.frequencies.size(); ++pair) {
      const auto [i, j] = pair_columns(rotation, pair);
      turned.columns[head + i] = turned.columns[head + j] =
          std::hypot(x.columns[head + i], x.columns[head + j]);
    }
  }
  return turned;
}

std::vector<double> head_lengths(const Bounds& x, std::size_t heads) {
  const std::size_t head_width = x.columns.size() / heads;
  std::vector<double> lengths(heads);
  for (std::size_t head = 0; head < heads; ++head) lengths[head] = x.length(head * head_width, head_width);
  return lengths;
}

Bounds mixture_bounds(const Bounds& x, std::size_t heads, std::size_t group) {
  double squares = 0;
  for (const double length : head_lengths(x, heads)) squares += length * length;
  const std::size_t head_width = x.columns.size() / heads;
  Bounds mixed = {std::vector<double>(x.columns.size() * group), at_most(std::sqrt(squares * group))};
  for (std::size_t j = 0; j < mixed.columns.size(); ++j)
    mixed.columns[j] = x.columns[j / head_width / group * head_width + j % head_width];
  return mixed;
}

}  // namespace tercet
