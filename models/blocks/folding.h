#pragma once

// Rewritings of weights. Each gives a source that holds one matrix at a time, and reads nothing until it is
// called.

#include "protocols/weights.h"

namespace tercet {

/// A linear layer, or a norm with its gain as `weight`. `bias` is empty where there is none.
struct Affine {
  WeightSource weight;
  WeightSource bias;
  std::size_t outputs = 0;
};

/// `count` rows from `first`.
WeightSource some_rows(WeightSource source, std::size_t first, std::size_t count);

WeightSource transposed(WeightSource source);

/// Subtracts each row's mean from it.
WeightSource centre_rows(WeightSource source);

/// The layer whose outputs are those of `layer` less their mean.
Affine centre_outputs(const Affine& layer);

/// The layer that gives `count` of the outputs of `layer`, from `first`.
Affine some_outputs(const Affine& layer, std::size_t first, std::size_t count);

/// The layer that applies a norm's gain and bias, then `layer`, then `factor`.
Affine after_norm(const Affine& norm, const Affine& layer, double factor = 1);

/// What queries are multiplied by, so that attention weights are powers of two.
double softmax_factor(int head_width);

/// A vector `count` times over, multiplied by `factor`.
WeightSource repeated(WeightSource vector, std::size_t count, double factor = 1);

}  // namespace tercet
