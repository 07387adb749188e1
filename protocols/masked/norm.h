#pragma once

// LayerNorm and RMSNorm, once their gain, bias and centring are folded away. Built from the functions and
// conversions, so it sends nothing of its own.

#include "protocols/cost.h"
#include "protocols/engine.h"
#include "protocols/layer_formats.h"
#include "protocols/masked/session.h"

namespace tercet::masked {

/// Engine::norm() on rows of `width`. The result is an operand in the full ring, as several layers read it.
///
/// With a fine tier, every row is normed in both. A comparison zeroes the factor of the tier that does not
/// suit the row, so whatever overflowed there adds nothing, and no party learns which it was.
Operand norm(Session& session, const Terms& x, std::size_t width, const NormOptions& options,
             const NormFormats& formats);
Cost norm_cost(std::size_t width, const NormOptions& options, const NormFormats& formats);  ///< For one row.

}  // namespace tercet::masked
