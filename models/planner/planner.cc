#include "models/planner/planner.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "models/graph/forward.h"
#include "models/graph/graph.h"
#include "models/planner/plan_builder.h"
#include "models/planner/precision.h"
#include "models/publishing.h"

namespace tercet {
namespace {

const Bounds& bounds_of(const Value& x) {
  return x.as<Proven>().bounds;
}

class Planner final : public Engine {
 public:
  Planner(const Model& model, const NumberPlan* given)
      : weights_(model.weights), decodes_(model.card.decoder.has_value()), builder_(model, given) {
    const std::vector<Node>& nodes = graph_of(model.card).nodes;
    for (const Node& node : nodes) {
      if (!decodes_ || node.op != Op::add) continue;
      for (const std::size_t input : node.inputs) residuals_.insert(nodes[input].name);
    }
  }

  [[nodiscard]] const NumberPlan& plan() const { return builder_.plan(); }

  Value embed(const Value& ids, const std::string& name) override {
    const Bounds rows = row_bounds(builder_.weight_by_spread(name + ".weight", kTablePrecision));
    Proven result = builder_.exact(name, rows, plan().weight(name + ".weight").fraction);
    // Widening a decoder's rows once costs less than keeping its tables as wide as its residual.
    if (decodes_) result.summands.clear();
    return Value::of(ids.shape().with_width(rows.columns.size()), result);
  }

  Value positions(const Value& ids, const std::string& name) override { return embed(ids, name); }

  Value linear(const Value& x, const std::string& name) override {
    const bool logits = decodes_ && name == output_name(Task::generate);
    int most_fraction = kMaxFormatBits;
    if (residuals_.contains(name)) most_fraction = kResidualFraction;
    if (logits) most_fraction = kMaxLogitBits - 1 - kMaxLogitIntegerBits;
    const RoundedWeight matrix = builder_.weight_by_spread(name + ".weight", kMatrixPrecision,
                                                           most_fraction - x.as<Proven>().fraction);
    Value y = with_bias(x, product_bounds(threads_, bounds_of(x), matrix), name, ".weight");
    if (const Format& format = plan().tensor(name); logits && format.integer_bits() > kMaxLogitIntegerBits)
      PlanBuilder::refuse(name, 1 + kMaxLogitIntegerBits + format.fraction);
    return y;
  }

  Value scale(const Value& x, const std::string& name) override {
    Bounds scaled = gain_bounds(bounds_of(x), builder_.weight(name + ".gain", kGainFraction));
    if (weights_.contains(name + ".centre")) {
      scaled =
          sum_bounds(scaled, centre_bounds(bounds_of(x), builder_.weight(name + ".centre", kGainFraction)));
    }
    return with_bias(x, scaled, name, ".gain");
  }

  Value add(const Value& a, const Value& b, const std::string& name) override {
    const auto& left = a.as<Proven>();
    const auto& right = b.as<Proven>();
    // Left unsettled, a residual would work out every earlier layer's spectral norm again.
    Proven sum = builder_.exact(name, sum_bounds(left.bounds, right.bounds).settled(),
                                std::max(left.fraction, right.fraction));
    for (const Proven* side : {&left, &right})
      sum.summands.insert(sum.summands.end(), side->summands.begin(), side->summands.end());
    builder_.widen(sum.summands, name);
    return Value::of(a.shape(), sum);
  }

  Value norm(const Value& x, const NormOptions& options, const std::string& name) override {
    const std::size_t width = x.shape().width / options.parts;
    Proven rows = x.as<Proven>();
    const double longest = std::ranges::max(head_lengths(rows.bounds, options.parts));
    if (options.parts > 1)
      rows.bounds = {std::vector<double>(width, rows.bounds.largest()),
                     ball_bounds(width, longest).length_of};
    const NumberPlan* given = builder_.given();
    if (given != nullptr ? given->tensors.contains(name + ".fine") : decodes_ && longest >= kTwoTierLength) {
      plan_two_tiers(rows, longest, name);
    } else {
      plan_one_tier(rows, longest, options.epsilon, name);
    }
    builder_.widen(rows.summands, name + ".input");
    const int fraction = kActivationFraction + std::max(0, std::ilogb(std::sqrt(width) / options.length));
    const Bounds normed = ball_bounds(width, options.length * (1 + kInverseError), options.parts);
    return Value::of(x.shape(), builder_.rounded(name, normed, fraction));
  }

  Value activate(const Value& x, Activation activation, const std::string& name) override {
    const Proven input =
        builder_.rounded(name + ".input", bounds_of(x), kActivationFraction, kMaxActivationBits);
    // No activation here increases a magnitude.
    Bounds output = input.bounds;
    if (activation == Activation::tanh) output = {std::vector<double>(x.shape().width, 1), output.length_of};
    const Proven result =
        builder_.rounded(name, output.loosened(kActivationError), kActivationFraction, kMaxActivationBits);
    builder_.widen({name + ".input"}, name);
    return Value::of(x.shape(), result);
  }

  Value multiply(const Value& a, const Value& b, const std::string& name) override {
    const auto& left = a.as<Proven>();
    const Proven factor = builder_.rounded(name + ".factor", bounds_of(b), kActivationFraction);
    const int dropped = left.fraction + factor.fraction - kGatedFraction;
    return Value::of(a.shape(), builder_.rounded(name, elementwise_bounds(left.bounds, factor.bounds),
                                                 kGatedFraction, kMaxFormatBits - dropped));
  }

  Value rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> /*stretches*/,
               const std::string& name) override {
    const auto& input = x.as<Proven>();
    // A cosine and a sine each err by under a unit, whichever fraction they have.
    const Bounds turned = rotation_bounds(input.bounds, rotation)
                              .loosened(0, 1 + std::numbers::sqrt2 * unit(kLeastRotationFraction));
    const int room = kMaxRotatedBits - 1 - length_bits(turned.largest() * 1.001) - input.fraction;
    const int fraction =
        builder_.given() != nullptr ? builder_.given()->tensor(name).fraction - input.fraction : room;
    Proven result = builder_.exact(
        name, turned, input.fraction + std::clamp(fraction, kLeastRotationFraction, kRotationFraction),
        kMaxRotatedBits);
    builder_.widen(input.summands, name);
    return Value::of(x.shape(), std::move(result));
  }

  Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                  const std::string& name) override {
    return attend(q, k, v, options.heads, options.heads, name, options.reach > 0);
  }

  Value causal_attention(const Value& q, const Value& k, const Value& v, const CausalOptions& options,
                         const std::string& name) override {
    Value context = attend(q, k, v, options.heads, options.key_heads, name);
    const int key_bits = index_bits(k.shape().tokens);
    const Format& weights = plan().tensor(name + ".weights");
    if (weights.bits + key_bits > kMaxWeightSumBits)
      PlanBuilder::refuse(name + ".weights", kMaxWeightSumBits - key_bits);
    const int most_integer_bits =
        kMaxWeightedSumBits - key_bits - weights.fraction - plan().tensor(name + ".value").fraction;
    if (const Format& format = plan().tensor(name); format.integer_bits() > most_integer_bits)
      PlanBuilder::refuse(name, 1 + most_integer_bits + format.fraction);
    return context;
  }

  Value first_token(const Value& x) override { return Value::of(x.shape().pooled(), x.as<Proven>()); }

  Value take_tokens(const Value& x, std::span<const std::size_t> tokens) override {
    return Value::of({1, tokens.size(), x.shape().width}, x.as<Proven>());
  }

  Value mean(const Value& x, const Value& /*present*/, std::size_t /*first*/,
             const std::string& name) override {
    return Value::of(x.shape().pooled(), averaged(name, bounds_of(x), kMeanFraction));
  }

  Value clear_padding(const Value& x, const Value& /*present*/, const std::string& name) override {
    return finish(x, name);
  }

  Value finish(const Value& x, const std::string& name) override {
    const int fraction = std::min(x.as<Proven>().fraction, decodes_ ? kLogitFraction : kResultFraction);
    return Value::of(x.shape(), builder_.rounded(name, bounds_of(x), fraction));
  }

 private:
  /// The length of a row once it is rounded to `fraction` bits.
  static double after_rounding(const Proven& rows, double longest, int fraction) {
    return longest + kRoundingError * unit(fraction) * std::sqrt(rows.bounds.columns.size());
  }

  void plan_one_tier(const Proven& rows, double longest, double epsilon, const std::string& name) {
    const int input = builder_.rounded(name + ".input", rows.bounds, norm_input_fraction(longest)).fraction;
    // The floor grows with the width only by a part in 2^37, which the margin of every format covers.
    const double floor = norm_floor({2, 2 * input}, rows.bounds.columns.size(), epsilon) * unit(2 * input);
    builder_.fit(name + ".squares", std::pow(after_rounding(rows, longest, input), 2) + floor, 2 * input);
  }

  /// A short row is under 2^14.5 long as the coarse tier has it, and rounding moves a row by under 300, so
  /// the fine tier holds it.
  void plan_two_tiers(const Proven& rows, double longest, const std::string& name) {
    const int bits = length_bits(after_rounding(rows, longest, 0) * 1.001);
    const int input =
        builder_.rounded(name + ".input", rows.bounds, std::max(0, kLongestRowBits - bits)).fraction;
    builder_.fit(name + ".squares", std::pow(after_rounding(rows, longest, input), 2), 2 * input,
                 kFineSquares.bits);
    builder_.set(name + ".fine", kFineRows);
    builder_.set(name + ".fine_squares", kFineSquares);
    builder_.widen(rows.summands, name + ".fine");
  }

  Value attend(const Value& q, const Value& k, const Value& v, std::size_t heads, std::size_t key_heads,
               const std::string& name, bool biased = false) {
    const Bounds query = builder_.rounded(name + ".query", bounds_of(q), kQueryFraction).bounds;
    const Bounds key = builder_.rounded(name + ".key", bounds_of(k), kActivationFraction).bounds;
    const Bounds value = builder_.rounded(name + ".value", bounds_of(v), kActivationFraction).bounds;
    const std::size_t group = heads / key_heads;
    const Bounds mixture = mixture_bounds(value, key_heads, group);
    const std::vector<double> queries = head_lengths(query, heads);
    const std::vector<double> keys = head_lengths(key, key_heads);
    double score = 0;
    for (std::size_t head = 0; head < heads; ++head)
      score = std::max(score, queries[head] * keys[head / group]);
    if (biased) {
      const int fraction = plan().tensor(name + ".query").fraction + plan().tensor(name + ".key").fraction;
      score += row_bounds(builder_.weight(name + ".bias", fraction)).largest();
    }
    builder_.rounded(name + ".scores", ball_bounds(1, score + kScoreMargin), kActivationFraction,
                     kMaxScoreBits);

    // Rounding can make a weight slightly negative, so the mixture is not quite convex.
    const std::size_t tokens = k.shape().tokens;
    const int fraction =
        builder_.rounded(name + ".weights", ball_bounds(1, 2.1), attention_fraction(tokens)).fraction;
    const double negative = static_cast<double>(tokens) * kWeightError * unit(fraction);
    const double excess = 2 * negative / (0.49 - negative);
    return Value::of(q.shape(), averaged(name, mixture.loosened(0, 1 + excess), kActivationFraction));
  }

  /// A rounded total times an approximate reciprocal, rounded again.
  Proven averaged(const std::string& name, const Bounds& bounds, int fraction) {
    return builder_.rounded(name, bounds.loosened(kRoundingError * unit(fraction), 1 + kInverseError),
                            fraction, kMaxMeanBits);
  }

  Value with_bias(const Value& x, Bounds product, const std::string& name, const char* factor) {
    const int fraction = x.as<Proven>().fraction + plan().weight(name + factor).fraction;
    if (weights_.contains(name + ".bias"))
      product = sum_bounds(product, row_bounds(builder_.weight(name + ".bias", fraction)));
    return Value::of(x.shape().with_width(product.columns.size()), builder_.exact(name, product, fraction));
  }

  const Weights& weights_;
  bool decodes_;
  std::set<std::string> residuals_;  ///< What a decoder adds up, with no rounding.
  PlanBuilder builder_;
  ThreadPool threads_;
};

}  // namespace

NumberPlan plan_numbers(const Model& model, const NumberPlan* given) {
  const ModelCard& card = model.card;
  const auto tokens = static_cast<std::size_t>(card.config.max_tokens);
  Planner planner(model, given);
  if (card.decoder) {
    // A padded prompt and its reply may each fill the context.
    const Value any = Value::of({1, 2 * tokens, 1}, Proven{});
    const std::size_t wanted = 0;
    if (const auto logits = decode(planner, card, {any, any, {}, {&wanted, 1}}))
      finish_logits(planner, *logits);
  } else {
    const Value any = Value::of({1, tokens, 1}, Proven{});
    forward(planner, card, card.tasks, {any, any, any}, /*every_token=*/true);
  }
  return planner.plan();
}

void prove_plan(Model& model, WeightKind kind) {
  if (kind == WeightKind::published) round_for_publishing(model);
  model.card.plan = plan_numbers(model);
  if (kind == WeightKind::published) record_digests(model);
}

}  // namespace tercet
