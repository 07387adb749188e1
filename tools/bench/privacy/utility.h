#pragma once

// What noise costs in accuracy. The model runs once, in float, and each release then runs the parties' own
// code on its results.

#include <string>
#include <vector>

#include "core/device.h"
#include "tools/command/privacy/profile_text.h"

namespace tercet {

struct UtilityOptions {
  std::vector<double> epsilons;
  double delta = 0;
  int repeat = 0;
  double clip = 0;  ///< Where there is no profile.

  Observations released;
  std::vector<std::size_t> labels;  ///< The true ones, for a classifier.
  Observations query;               ///< One record, for `attention`.
  std::vector<Profile> profiles;    ///< Of other text. The report calls each by its `model`.
};

struct UtilityRow {
  std::string release;
  std::string noise;
  std::string clipping;
  std::string measure;
  std::vector<std::vector<double>> samples;  ///< The repeats at each epsilon.
};

/// For a classifier: one record's logits, label and cut state, and the histogram. For any other encoder: one
/// record's embedding, the mean, attention and terms. `model` has its plan.
std::vector<UtilityRow> measure_utility(const FloatModel& model, const UtilityOptions& options,
                                        const Device& device, const Reporter& reporter);

}  // namespace tercet
