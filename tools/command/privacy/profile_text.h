#pragma once

// From public text to a profile.

#include <span>

#include "client/reporter.h"
#include "models/tokenizer/tokenizer.h"
#include "runtime/profile/profile_file.h"
#include "runtime/profile/profiler.h"

namespace tercet {

inline constexpr double kDefaultQuantile = 0.9;

struct Observations {
  std::vector<std::vector<Token>> records;
  std::vector<double> logits;      ///< [records, labels], or empty.
  std::vector<double> embeddings;  ///< [records, width], or empty.
  std::vector<HeadNorms> heads;
};

/// Cuts a record that is too long for the model, and says so.
Observations observe(const FloatModel& model, std::span<const sdk::Record> records, const Reporter& reporter);

/// `name` is what the profile calls the model. Throws bad_input if the results do not vary.
Profile fit_profile(const std::string& name, const ModelCard& card, const Observations& seen,
                    double quantile);

}  // namespace tercet
