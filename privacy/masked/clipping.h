#pragma once

// Bounding a record's vector on shares. Built from the masked sub-protocols, so it sends nothing of its own.
//
// Scaling is approximate, and serves accuracy. The check is exact, and privacy rests on it alone.

#include <span>

#include "privacy/formats.h"
#include "protocols/cost.h"
#include "protocols/masked/session.h"

namespace tercet::privacy {

/// Maps each row of `vectors`, and shortens each block that exceeds its clip. The result is in kGridFormat,
/// with a clip at the plan's margin of its radius, and comes from masked::rescale().
masked::Operand map_and_clip(masked::Session& session, const masked::Terms& vectors, const ClipPlan& plan);
Cost map_and_clip_cost(const ClipPlan& plan);  ///< For one row.

struct Balls {
  Format format;
  std::size_t width = 0;
  std::span<const std::int64_t> radii;  ///< In units of the last place. The rows take them in turn.
};

/// Each row as it is if its squares add up to no more than its radius's, and otherwise zeros.
///
/// `rows` must come from masked::rescale() to the format. Whatever bits went into that, its values are below
/// 2^(bits + 1), so the sum of their squares cannot wrap.
masked::Terms zero_if_long(masked::Session& session, const masked::Operand& rows, const Balls& balls);
Cost zero_if_long_cost(const Format& format, std::size_t width);  ///< For one row.

}  // namespace tercet::privacy
