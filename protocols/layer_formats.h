#pragma once

// The entries of a number plan that one operation reads.

#include <optional>

#include "protocols/plan.h"

namespace tercet {

struct AttentionFormats {
  Format query;
  Format key;
  Format value;
  Format scores;
  Format weights;
  Format output;
};

AttentionFormats attention_formats(const NumberPlan& plan, const std::string& name);

/// The formats in which a row and its sum of squares are computed.
struct NormTier {
  Format input;
  Format squares;
};

struct NormFormats {
  Format input;
  Format squares;
  Format output;
  std::optional<NormTier> fine;  ///< For short rows. See short_row_limit().
};

NormFormats norm_formats(const NumberPlan& plan, const std::string& name);

/// One tier for rows of `width` that the number plan does not cover, whose values fit `rows`.
NormFormats fit_norm(const Format& rows, std::size_t width, const Format& output);

}  // namespace tercet
