#include "models/planner.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/fixed_point.h"
#include "models/bounds.h"
#include "models/encoder.h"
#include "models/precision.h"
#include "protocols/numerics.h"

namespace tercet {
namespace {

double unit(int fraction) {
  return std::ldexp(1, -fraction);
}

/// The narrowest format with `fraction` bits that holds every magnitude up to `largest`.
Format format_for(const std::string& name, double largest, int fraction, int most_bits = kMaxFormatBits) {
  // The margin covers the rounding of the doubles in which bounds are computed.
  const double units = std::max(1.0, std::ldexp(largest * (1 + 1e-6), fraction));
  if (!(units < std::ldexp(1, most_bits - 1))) {
    fail(ErrorKind::bad_input, "this model's weights are too large for fixed point: ", name,
         " cannot be proven to fit ", most_bits, " bits. Check the checkpoint with --clear float.");
  }
  return {std::ilogb(units) + 2, fraction};
}

/// What a Value holds here.
struct Proven {
  Bounds bounds;
  int fraction = 0;
  std::vector<std::string> summands;  ///< Tensors that must be computed as wide as any sum this joins.
};

class Planner final : public Engine {
 public:
  Planner(const Weights& weights, const NumberPlan* fractions) : weights_(weights), fractions_(fractions) {}

  [[nodiscard]] const NumberPlan& plan() const { return plan_; }

  Value embed(const Value& ids, const std::string& name) override {
    const RoundedWeight table =
        weight(name + ".weight", fraction_by_spread(name + ".weight", kTablePrecision));
    const Bounds rows = row_bounds(table);
    return Value::of(ids.shape().with_width(rows.columns.size()),
                     exact(name, rows, plan_.weight(name + ".weight").fraction));
  }

  Value positions(const Value& ids, const std::string& name) override { return embed(ids, name); }

  Value linear(const Value& x, const std::string& name) override {
    const RoundedWeight matrix =
        weight(name + ".weight", fraction_by_spread(name + ".weight", kMatrixPrecision));
    return with_bias(x, product_bounds(threads_, x.as<Proven>().bounds, matrix), name, ".weight");
  }

  Value scale(const Value& x, const std::string& name) override {
    const Bounds& rows = x.as<Proven>().bounds;
    Bounds scaled = gain_bounds(rows, weight(name + ".gain", kGainFraction));
    if (weights_.contains(name + ".centre")) {
      scaled = sum_bounds(scaled, centre_bounds(rows, weight(name + ".centre", kGainFraction)));
    }
    return with_bias(x, scaled, name, ".gain");
  }

  Value add(const Value& a, const Value& b, const std::string& name) override {
    const auto& left = a.as<Proven>();
    const auto& right = b.as<Proven>();
    Proven sum = exact(name, sum_bounds(left.bounds, right.bounds), std::max(left.fraction, right.fraction));
    for (const Proven* side : {&left, &right}) {
      for (const std::string& summand : side->summands) {
        widen(summand, name);
        sum.summands.push_back(summand);
      }
    }
    return Value::of(a.shape(), sum);
  }

  Value norm(const Value& x, const NormOptions& options, const std::string& name) override {
    const std::size_t width = x.shape().width;
    const Proven& rows = x.as<Proven>();
    const double longest = rows.bounds.length();
    const int input = rounded(name + ".input", rows.bounds, norm_input_fraction(longest)).fraction;
    for (const std::string& summand : rows.summands) widen(summand, name + ".input");

    // The floor grows with the width only by a part in 2^37, which format_for()'s margin covers.
    const double floor = norm_floor({2, 2 * input}, width, options.epsilon) * unit(2 * input);
    const double squares = std::pow(longest + kRoundingError * unit(input) * std::sqrt(width), 2) + floor;
    plan_.tensors[name + ".squares"] = format_for(name + ".squares", squares, 2 * input);
    const int fraction = kActivationFraction + std::max(0, std::ilogb(std::sqrt(width) / options.length));
    return Value::of(x.shape(),
                     rounded(name, ball_bounds(width, options.length * (1 + kInverseError)), fraction));
  }

  Value activate(const Value& x, Activation activation, const std::string& name) override {
    const Proven input =
        rounded(name + ".input", x.as<Proven>().bounds, kActivationFraction, kMaxActivationBits);
    // No activation here increases a magnitude.
    Bounds output = input.bounds;
    if (activation == Activation::tanh) output = {std::vector<double>(x.shape().width, 1), output.length_of};
    const Proven result =
        rounded(name, output.loosened(kActivationError), kActivationFraction, kMaxActivationBits);
    widen(name + ".input", name);
    return Value::of(x.shape(), result);
  }

  Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                  const std::string& name) override {
    const Bounds query = rounded(name + ".query", q.as<Proven>().bounds, kQueryFraction).bounds;
    const Bounds key = rounded(name + ".key", k.as<Proven>().bounds, kActivationFraction).bounds;
    const Bounds value = rounded(name + ".value", v.as<Proven>().bounds, kActivationFraction).bounds;
    const std::size_t head_width = q.shape().width / options.heads;
    double score = 0;
    for (std::size_t first = 0; first < q.shape().width; first += head_width) {
      score = std::max(score, query.length(first, head_width) * key.length(first, head_width));
    }
    rounded(name + ".scores", ball_bounds(1, score + kScoreMargin), kActivationFraction, kMaxScoreBits);

    // Rounding can make a weight slightly negative, so the mixture is not quite convex.
    const auto keys = static_cast<double>(k.shape().tokens);
    const int fraction =
        rounded(name + ".weights", ball_bounds(1, 2.1), attention_fraction(k.shape().tokens)).fraction;
    const double negative = keys * kWeightError * unit(fraction);
    const double excess = 2 * negative / (0.49 - negative);
    return Value::of(q.shape(), averaged(name, mixture_bounds(value, options.heads).loosened(0, 1 + excess),
                                         kActivationFraction));
  }

  Value first_token(const Value& x) override { return Value::of(x.shape().pooled(), x.as<Proven>()); }

  Value mean(const Value& x, const Value& /*present*/, const std::string& name) override {
    return Value::of(x.shape().pooled(), averaged(name, x.as<Proven>().bounds, kMeanFraction));
  }

  Value clear_padding(const Value& x, const Value& /*present*/, const std::string& name) override {
    return finish(x, name);
  }

  Value finish(const Value& x, const std::string& name) override {
    const auto& rows = x.as<Proven>();
    return Value::of(x.shape(), rounded(name, rows.bounds, std::min(rows.fraction, kResultFraction)));
  }

 private:
  int fraction_by_spread(const std::string& name, int precision) const {
    return weight_fraction(weights_.at(name), precision);
  }

  RoundedWeight weight(const std::string& name, int fraction) {
    if (fractions_ != nullptr) fraction = fractions_->weight(name).fraction;
    const Weight& weight = weights_.at(name);
    float largest = 0;
    for (const float value : weight.values) largest = std::max(largest, std::abs(value));
    plan_.weights[name] = format_for(name, largest + unit(fraction), fraction);
    return {weight, unit(fraction) / 2};
  }

  /// A tensor that is computed with no rounding.
  Proven exact(const std::string& name, const Bounds& bounds, int fraction) {
    plan_.tensors[name] = format_for(name, bounds.largest(), fraction);
    return {bounds, fraction, {name}};
  }

  Proven rounded(const std::string& name, const Bounds& bounds, int fraction,
                 int most_bits = kMaxFormatBits) {
    if (fractions_ != nullptr) fraction = fractions_->tensor(name).fraction;
    const Bounds looser = bounds.loosened(kRoundingError * unit(fraction));
    plan_.tensors[name] = format_for(name, looser.largest(), fraction, most_bits);
    return {looser, fraction, {}};
  }

  /// A rounded total times an approximate reciprocal, rounded again.
  Proven averaged(const std::string& name, const Bounds& bounds, int fraction) {
    return rounded(name, bounds.loosened(kRoundingError * unit(fraction), 1 + kInverseError), fraction,
                   kMaxMeanBits);
  }

  Value with_bias(const Value& x, const Bounds& product, const std::string& name, const char* factor) {
    const int fraction = x.as<Proven>().fraction + plan_.weight(name + factor).fraction;
    const Bounds biased = sum_bounds(product, row_bounds(weight(name + ".bias", fraction)));
    return Value::of(x.shape().with_width(biased.columns.size()), exact(name, biased, fraction));
  }

  /// Gives tensor `name` at least the integer bits of tensor `like`.
  void widen(const std::string& name, const std::string& like) {
    Format& format = plan_.tensors.at(name);
    const double largest =
        std::ldexp(0.99, std::max(format.integer_bits(), plan_.tensor(like).integer_bits()));
    format = format_for(name, largest, format.fraction);
  }

  const Weights& weights_;
  const NumberPlan* fractions_;
  NumberPlan plan_;
  ThreadPool threads_;
};

}  // namespace

NumberPlan plan_numbers(const Model& model, const NumberPlan* fractions) {
  const ModelConfig& config = model.card.config;
  Planner planner(model.weights, fractions);
  const Value any = Value::of({1, static_cast<std::size_t>(config.max_tokens), 1}, Proven{});
  const Inputs inputs = {any, any, any};
  const Value states = encode(planner, config, inputs, false);
  for (const Task task : model.card.tasks) apply_head(planner, config, task, states, inputs);
  return planner.plan();
}

void prove_plan(Model& model) {
  model.card.plan = plan_numbers(model);
}

}  // namespace tercet
