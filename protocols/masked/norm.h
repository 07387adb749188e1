#pragma once

// LayerNorm and RMSNorm, once their gain, bias and centring are folded away. Built from the products and the
// inverse, so it sends nothing of its own.

#include "protocols/cost.h"
#include "protocols/engine.h"
#include "protocols/layer_formats.h"
#include "protocols/masked/result_rings.h"
#include "protocols/masked/session.h"

namespace tercet::masked {

/// Engine::norm() on rows of `width`, in four rounds. Squares have up to 128 bits here, so where the plan has
/// two tiers, one format has the range of the first and the fraction and the floor of the second.
Terms norm(Session& session, const Terms& x, std::size_t width, const NormOptions& options,
           const NormFormats& formats, Need need = {});

/// For one row.
Cost norm_cost(std::size_t width, const NormOptions& options, const NormFormats& formats, Need need = {});

}  // namespace tercet::masked
