#pragma once

// Tries to disprove a promise by running a mechanism many times. docs/privacy-design.md has the method.

#include <optional>

#include "privacy/accounting/budget.h"
#include "privacy/audit/scores.h"

namespace tercet::privacy {

inline constexpr std::size_t kLeastTrials = 100;
inline constexpr std::size_t kMostTrials = 10'000'000;

/// Two inputs that the promise says are hard to tell apart.
struct Neighbours {
  std::string name;
  /// Runs the mechanism on input 0 or 1. All trials, of all calls, must be independent.
  std::function<Outputs(int side, std::size_t trials)> run;
  std::vector<double> steps;  ///< For fit_scores().
};

struct Experiment {
  Promise claim;
  bool is_gaussian = true;  ///< It also claims to tell no more than Gaussian noise calibrated to `claim`.
  std::vector<Neighbours> pairs;
  std::vector<Score> scores;  ///< To try beside those that are fitted.
};

struct AuditSettings {
  std::size_t trials = 0;  ///< That are counted, on each input. More are run first, to choose what to count.
  double risk = 0;         ///< The most chance that any bound of the audit is too high.
  std::function<void(std::size_t done, std::size_t total)> on_progress;  ///< In runs of the mechanism.
};

/// A lower bound on epsilon at the claim's delta, from how often a score passed a threshold.
struct Finding {
  double epsilon = 0;
  std::string score;
  std::array<std::size_t, 2> hits = {};  ///< On each input.
};

struct Audit {
  Promise claim;
  std::string neighbours;  ///< The pair that was easiest to tell apart.
  Finding general;         ///< Assumes nothing about the mechanism.

  /// The epsilon of the most private Gaussian mechanism that could have given these counts.
  std::optional<Finding> gaussian;

  [[nodiscard]] bool disproves_claim() const {
    return general.epsilon > claim.epsilon || (gaussian && gaussian->epsilon > claim.epsilon);
  }
};

Audit audit(const Experiment& experiment, const AuditSettings& settings);

}  // namespace tercet::privacy
