#pragma once

#include "models/model.h"

namespace tercet {

/// Chooses each tensor's fraction bits and proves its width, by running the forward pass on bounds. The
/// bounds include every error that protocols/numerics.h allows a secure engine. Throws bad_input, naming
/// the tensor, where a proven width does not fit the ring. It holds one matrix at a time.
///
/// With `given`, every fraction is taken from that plan, and a tensor that needs more bits than it has there
/// is refused.
NumberPlan plan_numbers(const Model& model, const NumberPlan* given = nullptr);

}  // namespace tercet
