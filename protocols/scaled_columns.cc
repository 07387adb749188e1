#include "protocols/scaled_columns.h"

namespace tercet {

Weight ScaledColumns::operator()() const {
  Weight scaled = matrix();
  const Weight gains = gain();
  for_each_row(scaled, [&](std::size_t row) {
    const std::span<float> values = scaled.row(row);
    for (std::size_t j = 0; j < values.size(); ++j)
      values[j] = static_cast<float>(values[j] * factor * gains.values[j]);
  });
  return scaled;
}

const ScaledColumns* ScaledColumns::find(const Weights& weights, const std::string& name) {
  const WeightSource* source = weights.source(name);
  return source == nullptr ? nullptr : source->target<ScaledColumns>();
}

}  // namespace tercet
