#include "models/bounds.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "models/spectral_norm.h"

namespace tercet {
namespace {

Bounds::Length at_most(double length) {
  return [length](std::size_t /*first*/, std::size_t /*count*/) { return length; };
}

std::span<const float> rows_of(const Weight& weight, std::size_t first, std::size_t count) {
  return std::span(weight.values).subspan(first * weight.columns, count * weight.columns);
}

/// Bounds the dot product of x with one row of a weight, by Cauchy–Schwarz or column by column.
double dot_bound(const Bounds& x, double x_length, const RoundedWeight& matrix, std::size_t row) {
  const std::span<const float> values = rows_of(matrix.weight, row, 1);
  double squares = 0;
  double by_columns = 0;
  for (std::size_t j = 0; j < values.size(); ++j) {
    const double magnitude = std::abs(values[j]) + matrix.error;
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

Bounds ball_bounds(std::size_t width, double length) {
  return {std::vector<double>(width, length), at_most(length)};
}

Bounds row_bounds(const RoundedWeight& table) {
  std::vector<double> columns(table.weight.columns);
  double longest = 0;
  for (std::size_t row = 0; row < table.weight.rows; ++row) {
    const std::span<const float> values = rows_of(table.weight, row, 1);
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
  Bounds product = {std::vector<double>(matrix.weight.rows),
                    [&threads, matrix, x_length](std::size_t first, std::size_t count) {
                      const std::span<const float> rows = rows_of(matrix.weight, first, count);
                      const double rounding = matrix.error * std::sqrt(rows.size());
                      return (spectral_norm_bound(threads, rows, matrix.weight.columns) + rounding) *
                             x_length;
                    }};
  for (std::size_t row = 0; row < matrix.weight.rows; ++row)
    product.columns[row] = dot_bound(x, x_length, matrix, row);
  return product;
}

Bounds gain_bounds(const Bounds& x, const RoundedWeight& gain) {
  const Bounds gains = row_bounds(gain);
  Bounds scaled = {x.columns, at_most(gains.largest() * x.length())};
  for (std::size_t j = 0; j < scaled.columns.size(); ++j) scaled.columns[j] *= gains.columns[j];
  return scaled;
}

Bounds centre_bounds(const Bounds& x, const RoundedWeight& centre) {
  return {std::vector<double>(x.columns.size(), dot_bound(x, x.length(), centre, 0)), at_most(HUGE_VAL)};
}

Bounds mixture_bounds(const Bounds& x, std::size_t heads) {
  const std::size_t head_width = x.columns.size() / heads;
  double squares = 0;
  for (std::size_t head = 0; head < heads; ++head)
    squares += std::pow(x.length(head * head_width, head_width), 2);
  return {x.columns, at_most(std::sqrt(squares))};
}

}  // namespace tercet
