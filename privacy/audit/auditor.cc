#include "privacy/audit/auditor.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/error.h"
#include "privacy/accounting/gaussian.h"
#include "privacy/audit/bounds.h"

namespace tercet::privacy {
namespace {

constexpr std::size_t kTrialsAtOnce = 4096;
constexpr std::size_t kMostExamples = 1 << 16;

/// An event, and the input on which it is expected more often.
struct Test {
  std::shared_ptr<const Score> score;
  double threshold = 0;
  bool is_above = true;  ///< The event is a score above the threshold, or else the opposite.
  int likely_side = 0;
  double merit = -INFINITY;  ///< The bound that it seemed to give when it was chosen.

  [[nodiscard]] bool hits(Output output) const { return (score->of(output) > threshold) == is_above; }
};

/// The best tests for one pair: of epsilon, and of a Gaussian curve's shift.
struct Choice {
  const Neighbours* pair = nullptr;
  Test general;
  Test gaussian;
};

class Auditor {
 public:
  Auditor(const Experiment& experiment, const AuditSettings& settings)
      : experiment_(experiment),
        settings_(settings),
        examples_(std::min(settings.trials / 8, kMostExamples)),
        choosing_(settings.trials / 4),
        // A bound rests on one end of each of two intervals.
        risk_(settings.risk / (experiment.is_gaussian ? 4 : 2)) {}

  Choice choose(const Neighbours& pair) {
    std::array<Outputs, 2> examples;
    run(pair, examples_, [&](int side, Output output) {
      examples[side].width = output.size();
      examples[side].values.insert(examples[side].values.end(), output.begin(), output.end());
    });
    std::vector<Score> scores = experiment_.scores;
    for (Score& fitted : fit_scores(examples, pair.steps)) scores.push_back(std::move(fitted));

    std::vector<std::vector<std::pair<double, int>>> marks(scores.size());
    run(pair, choosing_, [&](int side, Output output) {
      for (std::size_t i = 0; i < scores.size(); ++i) {
        marks[i].emplace_back(scores[i].of(output), side);
        ensure(!std::isnan(marks[i].back().first), "the audit's score \"", scores[i].name,
               "\" is not a number");
      }
    });
    Choice choice = {&pair};
    for (std::size_t i = 0; i < scores.size(); ++i)
      try_thresholds(std::make_shared<Score>(scores[i]), std::move(marks[i]), choice);
    return choice;
  }

  /// On new trials, so that the choice, however it was made, cannot bias the bounds.
  Audit count(const Choice& choice) {
    Finding general = {.score = choice.general.score->name};
    Finding gaussian = {.score = choice.gaussian.score->name};
    run(*choice.pair, settings_.trials, [&](int side, Output output) {
      general.hits[side] += choice.general.hits(output) ? 1 : 0;
      gaussian.hits[side] += choice.gaussian.hits(output) ? 1 : 0;
    });
    const double delta = experiment_.claim.delta;
    const Interval general_chances = chances(choice.general, general);
    general.epsilon = std::max(0.0, least_epsilon(general_chances.least, general_chances.most, delta));
    if (!experiment_.is_gaussian) return {experiment_.claim, choice.pair->name, general};

    const Interval gaussian_chances = chances(choice.gaussian, gaussian);
    const double shift = least_shift(gaussian_chances.least, gaussian_chances.most);
    if (shift > 0) gaussian.epsilon = static_cast<double>(gaussian_epsilon(shift, delta));
    return {experiment_.claim, choice.pair->name, general, gaussian};
  }

 private:
  void run(const Neighbours& pair, std::size_t trials, const std::function<void(int side, Output)>& see) {
    const std::size_t total = 2 * (experiment_.pairs.size() * (examples_ + choosing_) + settings_.trials);
    for (std::size_t start = 0; start < trials; start += kTrialsAtOnce) {
      const std::size_t count = std::min(kTrialsAtOnce, trials - start);
      for (const int side : {0, 1}) {
        const Outputs outputs = pair.run(side, count);
        ensure(outputs.values.size() == count * outputs.width &&
                   std::ranges::all_of(outputs.values, [](double value) { return std::isfinite(value); }),
               "an audited mechanism did not give finite numbers for each trial");
        for (std::size_t trial = 0; trial < count; ++trial) see(side, outputs[trial]);
        done_ += count;
        if (settings_.on_progress) settings_.on_progress(done_, total);
      }
    }
  }

  /// `marks` are scores, each with the input that it came from.
  void try_thresholds(const std::shared_ptr<const Score>& score, std::vector<std::pair<double, int>> marks,
                      Choice& choice) const {
    std::ranges::sort(marks);
    const double quantile = normal_quantile(risk_);
    std::array<std::size_t, 2> below = {};
    for (std::size_t i = 0; i < marks.size(); ++i) {
      const double threshold = marks[i].first;
      ++below[marks[i].second];
      if (i + 1 < marks.size() && marks[i + 1].first == threshold) continue;
      for (const bool is_above : {true, false}) {
        const auto chance = [&](int side) {
          return wilson(is_above ? choosing_ - below[side] : below[side], choosing_, quantile);
        };
        const int likely = (below[0] < below[1]) == is_above ? 0 : 1;
        const auto offer = [&](Test& best, double merit) {
          if (merit > best.merit) best = {score, threshold, is_above, likely, merit};
        };
        const double least = chance(likely).least;
        const double most = chance(1 - likely).most;
        offer(choice.general, least_epsilon(least, most, experiment_.claim.delta));
        offer(choice.gaussian, least_shift(least, most));
      }
    }
  }

  /// The least chance of the event on the likely input, and the most on the other.
  [[nodiscard]] Interval chances(const Test& test, const Finding& finding) const {
    return {clopper_pearson(finding.hits[test.likely_side], settings_.trials, risk_).least,
            clopper_pearson(finding.hits[1 - test.likely_side], settings_.trials, risk_).most};
  }

  const Experiment& experiment_;
  const AuditSettings& settings_;
  std::size_t examples_;
  std::size_t choosing_;
  double risk_;
  std::size_t done_ = 0;
};

}  // namespace

Audit audit(const Experiment& experiment, const AuditSettings& settings) {
  check_between("the number of trials", settings.trials, kLeastTrials, kMostTrials);
  Auditor auditor(experiment, settings);
  std::vector<Choice> choices;
  choices.reserve(experiment.pairs.size());
  for (const Neighbours& pair : experiment.pairs) choices.push_back(auditor.choose(pair));
  ensure(!choices.empty(), "an audit needs a pair of neighbours");
  return auditor.count(
      *std::ranges::max_element(choices, {}, [](const Choice& choice) { return choice.gaussian.merit; }));
}

}  // namespace tercet::privacy
