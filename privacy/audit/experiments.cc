#include "privacy/audit/experiments.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/error.h"
#include "net/channel.h"
#include "privacy/accounting/gaussian.h"
#include "privacy/profile/profile.h"
#include "privacy/rehearsal.h"

namespace tercet::privacy {
namespace {

using Vector = std::vector<double>;

// A Gaussian mechanism's promise does not depend on its width, and small records allow many trials.
constexpr std::size_t kWidth = 4;
constexpr Format kFormat = {.bits = 18, .fraction = 12};
constexpr double kClip = 1.5;

/// Adds one record of a neighbour to those of a rehearsal. `chance` has kChances uniform numbers.
using AddRecord = std::function<void(KnownRecords& records, Output chance)>;
constexpr std::size_t kChances = 16;

struct RecordPair {
  std::string name;
  std::array<AddRecord, 2> add;
};

struct Setup {
  Query query;
  Source source = {.width = kWidth, .format = kFormat};
  std::vector<RecordPair> pairs;
  Vector query_vector;
};

double dot(Output left, Output right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
}

/// centre + factor · direction, where no centre stands for zeros.
Vector along(Vector direction, double factor, const Vector& centre = {}) {
  for (std::size_t i = 0; i < direction.size(); ++i)
    direction[i] = factor * direction[i] + (centre.empty() ? 0 : centre[i]);
  return direction;
}

AddRecord always(const Vector& vector) {
  return [vector](KnownRecords& records, Output /*chance*/) {
    records.vectors.insert(records.vectors.end(), vector.begin(), vector.end());
  };
}

/// Another each time, of any size from the format's limit to the ring's. Some keep to `direction`, and in
/// others each value has a size of its own.
AddRecord out_of_format(const Vector& direction) {
  return [direction](KnownRecords& records, Output chance) {
    const double longest = std::abs(std::ranges::max(direction, {}, [](double x) { return std::abs(x); }));
    for (std::size_t i = 0; i < direction.size(); ++i) {
      const double size = chance[chance[0] < 0.5 ? 1 : 1 + i % (kChances - 1)];
      const double limit = std::exp2(kFormat.integer_bits() + size * (63 - kFormat.bits));
      records.vectors.push_back(direction[i] / longest * limit);
    }
  };
}

/// Opposite records, from `edge`, which is as long as the clip allows.
std::vector<RecordPair> vector_pairs(const Vector& edge, const Vector& centre = {}) {
  const double longest = std::abs(std::ranges::max(edge, {}, [](double x) { return std::abs(x); }));
  const double most = (std::exp2(kFormat.integer_bits()) - 1) / longest;
  const AddRecord ordinary = always(along(edge, 1, centre));
  return {{"at the clip", {ordinary, always(along(edge, -1, centre))}},
          {"outsized", {always(along(edge, most, centre)), always(along(edge, -most, centre))}},
          {"out of format", {ordinary, out_of_format(along(edge, -1))}}};
}

/// Scales each block of `direction` so that the map of `clipping` takes it to its clip. What the map discards
/// stays in, so that a release that let it through would show it.
Vector at_the_clip(Vector direction, const Clipping& clipping) {
  Vector mapped = direction;
  for (std::size_t i = 0; i < clipping.weights.size(); ++i)
    mapped[i] = clipping.weights[i] == 0 ? 0 : mapped[i] / clipping.weights[i];
  if (!clipping.basis.empty()) {
    Vector projected;
    for (std::size_t row = 0; row < clipping.basis.size(); row += mapped.size())
      projected.push_back(dot(mapped, Output(clipping.basis).subspan(row)));
    mapped = projected;
  }
  const std::size_t blocks = clipping.clips.size();
  for (std::size_t i = 0; i < direction.size(); ++i) {
    const std::size_t block = i * blocks / direction.size();
    const Output part = Output(mapped).subspan(block * mapped.size() / blocks, mapped.size() / blocks);
    direction[i] *= clipping.clips[block] / std::sqrt(dot(part, part));
  }
  return direction;
}

/// With a centre, and with parts that differ, as a profile's would.
Clipping audited_clipping(Structure structure) {
  Clipping clipping = {.clips = {kClip}, .centre = {0.25, -0.5, 0, 0.125}};
  if (structure == Structure::low_rank) clipping.basis = {0.5, 0.5, 0.5, 0.5, 0.1, -0.1, 0.7, -0.7};
  if (structure == Structure::sparse) clipping.weights = {1, 0, 0, 1};
  if (structure == Structure::attention_aware) clipping.weights = {0.4, 1.6, 0.8, 0.8};
  if (structure == Structure::block) clipping.clips = {kClip, kClip / 3};
  return clipping;
}

/// No value is near zero and all have one sign, so that none of those maps makes it much shorter.
Vector random_direction(Device& device, std::size_t width) {
  return along(simulate(device, Distribution::uniform, width), 1, Vector(width, 0.5));
}

Setup clipped(Statistic statistic, const Clipping& clipping, Device& device, std::size_t width = kWidth) {
  return {.query = {.statistic = statistic, .clipping = clipping},
          .source = {.width = width, .format = kFormat},
          .pairs = vector_pairs(at_the_clip(random_direction(device, width), clipping), clipping.centre)};
}

/// A value that wraps stays near its clip, so only a wide record would be far too long without the exact
/// check.
Setup wide_mean(Device& device) {
  constexpr std::size_t kWide = 32;
  Setup setup = clipped(Statistic::mean, {.clips = {kClip}}, device, kWide);
  setup.pairs = {{"wide, out of format", setup.pairs.back().add}};
  return setup;
}

Setup subject(Device& device) {
  Setup setup = clipped(Statistic::mean, audited_clipping(Structure::gaussian), device);
  setup.source.records_per_subject = 3;
  return setup;
}

/// The query is at right angles to opposite records, and that is near enough for both to have full weight.
Setup attention(Device& device) {
  const Clipping clipping = {.clips = {kClip}};
  const Vector edge = at_the_clip(random_direction(device, kWidth), clipping);
  return {
      .query = {.statistic = Statistic::attention, .clipping = clipping, .query_ids = {0}, .saturation = 0},
      .pairs = vector_pairs(edge),
      .query_vector = {edge[1], -edge[0], edge[3], -edge[2]}};
}

/// A norm gives each token a mean of 0 and a mean square of 1.
Setup cut_layer(Device& device) {
  constexpr std::size_t kTokens = 2;
  const Vector half = random_direction(device, kTokens * kWidth / 2);
  Vector state;
  for (const double value : half) state.insert(state.end(), {value, -value});
  return {.query = {.statistic = Statistic::state},
          .source = {.width = kWidth, .format = kFormat, .tokens = kTokens},
          .pairs = vector_pairs(at_the_clip(state, {.clips = Vector(kTokens, std::sqrt(kWidth))}))};
}

/// With ties too, for which a careless argmax would count two labels or none.
Setup labelled(Statistic statistic) {
  const AddRecord first = always({1, 0, 0});
  return {.query = {.statistic = statistic},
          .source = {.width = 3, .format = kFormat},
          .pairs = {{"other labels", {first, always({0, 1, 0})}},
                    {"tied logits", {always({2, 2, -2}), always({-2, -2, 2})}},
                    {"out of format", {first, out_of_format({-1, 1, 0.7})}}}};
}

Setup terms() {
  constexpr std::size_t kTokens = 6;
  const auto text = [](const std::array<std::int64_t, kTokens>& ids, std::int64_t length) -> AddRecord {
    return [=](KnownRecords& records, Output /*chance*/) {
      records.ids.insert(records.ids.end(), ids.begin(), ids.end());
      records.lengths.push_back(length);
    };
  };
  // Ids of either sign that differ only in one high bit or not at all, and any length.
  const AddRecord forged = [](KnownRecords& records, Output chance) {
    const auto high_bit = [&](std::size_t i) { return std::int64_t{1} << static_cast<int>(chance[i] * 62); };
    for (std::size_t i = 0; i < kTokens; ++i)
      records.ids.push_back(2 + (static_cast<int>(chance[kTokens + i] * 3) - 1) * high_bit(i));
    records.lengths.push_back(chance[2 * kTokens] < 0.5 ? kTokens : high_bit(2 * kTokens + 1) - 2);
  };
  const AddRecord ordinary = text({0, 0, 1, 1, 0, 0}, 4);
  return {.query = {.statistic = Statistic::terms, .term_cap = 4, .term_repeats = 2},
          .source = {.tokens = kTokens, .vocabulary = 8},
          .pairs = {{"at the cap", {ordinary, text({2, 2, 3, 3, 0, 0}, 4)}},
                    {"outsized", {text({0, 0, 0, 1, 1, 4}, kTokens), text({2, 2, 2, 2, 2, 2}, kTokens)}},
                    {"out of format", {ordinary, forged}}}};
}

Setup make_setup(std::string_view name, Device& device) {
  const std::vector<std::string> names = audited_mechanisms();
  if (std::ranges::find(names, name) == names.end())
    fail(ErrorKind::bad_input, "there is no audit of a mechanism \"", name, '"');
  if (name == "randomised-response") return labelled(Statistic::label);
  if (name == "cut-layer") return cut_layer(device);
  if (name == "labels") return labelled(Statistic::labels);
  if (name == "mean") return clipped(Statistic::mean, audited_clipping(Structure::gaussian), device);
  if (name == "terms") return terms();
  if (name == "attention") return attention(device);
  if (name == "subject") return subject(device);
  return clipped(Statistic::vector, audited_clipping(parse_structure(name)), device);
}

/// A trial is one record of a request, or one collection that holds all the records of one subject.
class Rehearsals {
 public:
  Rehearsals(Setup setup, Device& device)
      : setup_(std::move(setup)), plan_(setup_.query, setup_.source), device_(device) {}

  [[nodiscard]] Outputs outputs(std::size_t pair, int side, std::size_t trials) const {
    Vector values = answer(pair, side, trials).values;
    if (setup_.query.statistic != Statistic::label) return {values.size() / trials, std::move(values)};
    Outputs indicators = {setup_.source.width};
    for (const double label : values) {
      for (std::size_t i = 0; i < indicators.width; ++i) indicators.values.push_back(label == i ? 1 : 0);
    }
    return indicators;
  }

  /// What a step of the noise's grid comes to in each value. A basis or a noised divisor leaves no grid.
  [[nodiscard]] Vector steps() const {
    const Answer one = answer(0, 0, 1);
    if (one.deviations.empty()) return {};
    Vector steps(one.values.size());
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const double deviation = one.deviations[i % one.deviations.size()];
      steps[i] = deviation > 0 ? deviation / (std::numbers::sqrt3 * plan_.sigma()) : 1;
    }
    return steps;
  }

 private:
  /// Each pair is seen with the help of another party.
  [[nodiscard]] Answer answer(std::size_t pair, int side, std::size_t trials) const {
    KnownRecords records = {.count = trials * setup_.source.records_per_subject,
                            .query = setup_.query_vector};
    const Vector chances = simulate(device_, Distribution::uniform, records.count * kChances);
    for (std::size_t i = 0; i < records.count; ++i)
      setup_.pairs[pair].add[side](records, Output(chances).subspan(i * kChances, kChances));
    return rehearse(plan_, records, device_,
                    {.collections = is_for_each_record(setup_.query.statistic) ? 1 : trials,
                     .colluder = static_cast<int>(pair % kParties)});
  }

  Setup setup_;
  ReleasePlan plan_;
  Device& device_;
};

}  // namespace

std::vector<std::string> audited_mechanisms() {
  return {"gaussian",  "low-rank", "sparse", "attention-aware", "block",     "randomised-response",
          "cut-layer", "labels",   "mean",   "terms",           "attention", "subject"};
}

Experiment mechanism_experiment(std::string_view name, const Promise& promise, Device& device) {
  std::vector<Setup> setups = {make_setup(name, device)};
  if (name == "mean") setups.push_back(wide_mean(device));
  const bool is_pure = setups.front().query.statistic == Statistic::label;
  Experiment experiment = {.claim = {promise.epsilon, is_pure ? 0 : promise.delta}, .is_gaussian = !is_pure};
  for (Setup& setup : setups) {
    setup.query.promise = promise;
    const auto rehearsals = std::make_shared<const Rehearsals>(setup, device);
    const Vector steps = rehearsals->steps();
    for (std::size_t pair = 0; pair < setup.pairs.size(); ++pair) {
      const auto run = [rehearsals, pair](int side, std::size_t trials) {
        return rehearsals->outputs(pair, side, trials);
      };
      experiment.pairs.push_back({setup.pairs[pair].name, run, steps});
    }
  }
  return experiment;
}

Experiment ideal_experiment(const Experiment& like, Device& device) {
  const auto [epsilon, delta] = like.claim;
  Neighbours pair = {"ideal"};
  if (like.is_gaussian) {
    pair.run = [sigma = calibrate_gaussian(epsilon, delta, 1), &device](int side, std::size_t trials) {
      return Outputs{1, along(simulate(device, Distribution::normal, trials), sigma, Vector(trials, side))};
    };
  } else {
    pair.run = [truth = 1 / (1 + std::exp(-epsilon)), &device](int side, std::size_t trials) {
      Outputs outputs = {1, simulate(device, Distribution::uniform, trials)};
      for (double& value : outputs.values) value = value < truth ? side : 1 - side;
      return outputs;
    };
  }
  return {.claim = like.claim, .is_gaussian = like.is_gaussian, .pairs = {pair}};
}

Vector simulate(Device& device, Distribution distribution, std::size_t count) {
  std::uint64_t seed = 0;
  random_bytes(std::as_writable_bytes(std::span(&seed, 1)));
  Vector numbers(count);
  std::ranges::transform(device.download_words(device.predictable_numbers(distribution, seed, count)),
                         numbers.begin(), [](std::uint64_t word) { return std::bit_cast<double>(word); });
  return numbers;
}

}  // namespace tercet::privacy
