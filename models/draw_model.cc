#include <algorithm>
#include <cmath>
#include <random>

#include "core/error.h"
#include "models/encoder.h"
#include "models/planner.h"
#include "models/precision.h"

namespace tercet {
namespace {

/// Uniform values with about the spread that the plan's fraction bits were chosen for, times `shrink`.
/// They guard no secret.
Weight draw_weight(const TensorInfo& tensor, const Format& format, double shrink, std::mt19937_64& random) {
  const int precision = tensor.use == WeightUse::matrix ? kMatrixPrecision : kTablePrecision;
  double limit = std::ldexp(2, precision - format.fraction);
  if (tensor.rows == 1 && tensor.use == WeightUse::plain) {
    limit = tensor.name.ends_with(".gain") ? 1 : 1 / static_cast<double>(tensor.columns);
  }
  limit = std::min(limit, std::ldexp(0.5, format.integer_bits())) * shrink;
  std::uniform_real_distribution<float> values(static_cast<float>(-limit), static_cast<float>(limit));
  Weight weight = {tensor.rows, tensor.columns, std::vector<float>(tensor.rows * tensor.columns)};
  std::generate(weight.values.begin(), weight.values.end(), [&] { return values(random); });
  return weight;
}

bool fits(const NumberPlan& needed, const NumberPlan& given) {
  return std::all_of(needed.tensors.begin(), needed.tensors.end(), [&](const auto& entry) {
    const Format& format = given.tensor(entry.first);
    return entry.second.fraction == format.fraction && entry.second.bits <= format.bits;
  });
}

}  // namespace

Model draw_model(const ModelCard& card, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Model model = {card, {}};
  for (int attempt = 0; attempt < 6; ++attempt) {
    for (const TensorInfo& tensor : list_tensors(card)) {
      model.weights[tensor.name] =
          draw_weight(tensor, card.plan.weight(tensor.name), std::pow(0.6, attempt), random);
    }
    if (fits(plan_numbers(model, &card.plan), card.plan)) return model;
  }
  fail(ErrorKind::bad_input, "no random weights fit this plan. Make it with `tercet model inspect --json`.");
}

}  // namespace tercet
