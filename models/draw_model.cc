#include <algorithm>
#include <cmath>
#include <random>

#include "core/error.h"
#include "models/planner/planner.h"
#include "models/planner/precision.h"
#include "models/publishing.h"
#include "models/tensors.h"

namespace tercet {
namespace {

/// Uniform values with about the spread that the plan's fraction bits were chosen for, times `shrink`.
/// They guard no secret.
Weight draw_weight(const TensorInfo& tensor, const Format& format, double shrink, std::uint64_t seed) {
  const int precision = tensor.use == WeightUse::matrix ? kMatrixPrecision : kTablePrecision;
  double limit = std::ldexp(2, precision - format.fraction);
  if (tensor.rows == 1 && tensor.use == WeightUse::plain) {
    limit = tensor.name.ends_with(".gain") ? 1 : 1 / static_cast<double>(tensor.columns);
  }
  const auto step =
      static_cast<float>(std::min(limit, std::ldexp(0.5, format.integer_bits())) * shrink * 0x1p-15);
  std::mt19937_64 random(seed);
  Weight weight = {tensor.rows, tensor.columns, std::vector<float>(tensor.rows * tensor.columns)};
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < weight.values.size(); ++i) {
    bits = i % 4 == 0 ? random() : bits >> 16;
    weight.values[i] = step * static_cast<std::int16_t>(bits);
  }
  return weight;
}

}  // namespace

Model draw_model(const ModelCard& card, std::uint64_t seed, WeightKind kind) {
  std::mt19937_64 seeds(seed);
  Model model = {card, {}};
  model.card.plan.digests.clear();
  std::string obstacle;
  for (int attempt = 0; attempt < 8; ++attempt) {
    for (const TensorInfo& tensor : list_tensors(card)) {
      model.weights.defer(tensor.name,
                          [tensor, format = card.plan.weight(tensor.name), attempt, own = seeds()] {
                            return draw_weight(tensor, format, std::pow(0.6, attempt), own);
                          });
    }
    if (!card.decoder) model.weights.hold_all();
    if (kind == WeightKind::published) round_for_publishing(model);
    try {
      plan_numbers(model, &card.plan);
      if (kind == WeightKind::published) record_digests(model);
      return model;
    } catch (const Error& error) {
      obstacle = error.what();
    }
  }
  fail(ErrorKind::bad_input, "no random weights fit this plan (", obstacle,
       "). Make it with `tercet model inspect --json`.");
}

}  // namespace tercet
