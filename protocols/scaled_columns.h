#pragma once

#include <string>

#include "protocols/weights.h"

namespace tercet {

/// The source of a matrix whose column j is that of `matrix`, times `factor` and entry j of `gain`.
struct ScaledColumns {
  WeightSource matrix;
  WeightSource gain;
  double factor = 1;

  Weight operator()() const;

  /// Null unless the weight is deferred to such a source, and so has not been changed since.
  static const ScaledColumns* find(const Weights& weights, const std::string& name);
};

}  // namespace tercet
