#pragma once

// What a record contributes to a release, on replicated shares in kReleaseRing. Built from the maths layer,
// so it sends nothing of its own. Scaling and likeness serve accuracy. Privacy rests on the other three
// alone, which keep their bounds whatever words they are given.

#include "privacy/exact/curator.h"
#include "protocols/exact/maths/functions.h"

namespace tercet::privacy {

/// Maps each row, and shortens each block that exceeds its clip. The result is to be rounded to kGridFormat.
exact::Fixed map_and_clip(exact::Scheme& scheme, const exact::Fixed& vectors, const ClipPlan& plan);

/// Each record's weight on the grid, for `attention`.
exact::Number likeness(exact::Scheme& scheme, const exact::Fixed& vectors, const exact::Number& query,
                       const ReleasePlan& plan);

/// Each row of `width`, rounded to `format`, if its squares add up to no more than its radius's, and
/// otherwise zeros. The rows take the radii in turn.
exact::Number zero_if_long(exact::Scheme& scheme, const exact::Fixed& rows, const Format& format,
                           std::size_t width, std::span<const std::int64_t> radii);

/// [groups, vocabulary]: how often each token counts, under the query's caps.
exact::Number count_terms(exact::Scheme& scheme, const exact::Number& ids, const exact::Number& lengths,
                          const ReleasePlan& plan, std::size_t groups);

/// Each label's index, or another that the low bits of its uniform coin force.
exact::Number randomise(exact::Scheme& scheme, const exact::Number& truths, const exact::Number& coins,
                        const ReleasePlan& plan);

}  // namespace tercet::privacy
