#pragma once

#include "protocols/engine.h"
#include "protocols/exact/maths/rounding.h"
#include "protocols/layer_formats.h"

namespace tercet::exact {

/// Engine::norm() on rows of `width`. With a fine tier, each row is rounded for both, and a comparison
/// selects one, so no party learns which.
Number norm(Scheme& scheme, const Fixed& x, std::size_t width, const NormOptions& options,
            const NormFormats& formats, int ring);

}  // namespace tercet::exact
