#include "models/blocks/folding.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>

#include "protocols/scaled_columns.h"

namespace tercet {
namespace {

Weight centre_columns(Weight matrix) {
  std::vector<double> means(matrix.columns);
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (std::size_t j = 0; j < matrix.columns; ++j) means[j] += matrix.row(row)[j];
  }
  for (double& mean : means) mean /= matrix.rows;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (std::size_t j = 0; j < matrix.columns; ++j) matrix.row(row)[j] -= means[j];
  }
  return matrix;
}

Weight bias_after_norm(const Affine& norm, const Affine& layer, double factor) {
  Weight matrix = norm.bias ? layer.weight() : Weight{};
  const Weight shift = norm.bias ? norm.bias() : Weight{};
  Weight bias = layer.bias ? layer.bias() : Weight{1, matrix.rows, std::vector<float>(matrix.rows)};
  for (std::size_t row = 0; row < bias.columns; ++row) {
    double sum = bias.values[row];
    for (std::size_t j = 0; j < matrix.columns; ++j) sum += double{matrix.row(row)[j]} * shift.values[j];
    bias.values[row] = static_cast<float>(sum * factor);
  }
  return bias;
}

}  // namespace

WeightSource some_rows(WeightSource source, std::size_t first, std::size_t count) {
  return [source = std::move(source), first, count] {
    const Weight all = source();
    const auto part = std::span(all.values).subspan(first * all.columns, count * all.columns);
    return Weight{count, all.columns, {part.begin(), part.end()}};
  };
}

WeightSource transposed(WeightSource source) {
  return [source = std::move(source)] {
    constexpr std::size_t kRowsInCache = 16;
    const Weight in = source();
    Weight out = {in.columns, in.rows, std::vector<float>(in.values.size())};
    for (std::size_t first = 0; first < in.rows; first += kRowsInCache) {
      for (std::size_t j = 0; j < in.columns; ++j) {
        for (std::size_t i = first; i < std::min(in.rows, first + kRowsInCache); ++i)
          out.values[j * in.rows + i] = in.values[i * in.columns + j];
      }
    }
    return out;
  };
}

WeightSource centre_rows(WeightSource source) {
  return [source = std::move(source)] {
    Weight weight = source();
    for (std::size_t row = 0; row < weight.rows; ++row) {
      const std::span<float> values = weight.row(row);
      const double mean = std::accumulate(values.begin(), values.end(), 0.0) / weight.columns;
      for (float& value : values) value = static_cast<float>(value - mean);
    }
    return weight;
  };
}

Affine centre_outputs(const Affine& layer) {
  return {[matrix = layer.weight] { return centre_columns(matrix()); },
          layer.bias ? centre_rows(layer.bias) : nullptr, layer.outputs};
}

Affine some_outputs(const Affine& layer, std::size_t first, std::size_t count) {
  return {some_rows(layer.weight, first, count),
          layer.bias ? transposed(some_rows(transposed(layer.bias), first, count)) : nullptr, count};
}

Affine after_norm(const Affine& norm, const Affine& layer, double factor) {
  Affine folded = {ScaledColumns{layer.weight, norm.weight, factor}, nullptr, layer.outputs};
  if (norm.bias || layer.bias) folded.bias = [=] { return bias_after_norm(norm, layer, factor); };
  return folded;
}

double softmax_factor(int head_width) {
  return std::numbers::log2e / std::sqrt(head_width);
}

WeightSource repeated(WeightSource vector, std::size_t count, double factor) {
  return [vector = std::move(vector), count, factor] {
    const Weight once = vector();
    Weight all = {1, count * once.columns, std::vector<float>(count * once.columns)};
    for (std::size_t i = 0; i < all.columns; ++i)
      all.values[i] = static_cast<float>(once.values[i % once.columns] * factor);
    return all;
  };
}

}  // namespace tercet
