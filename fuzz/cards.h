#pragma once

#include "models/card.h"

namespace tercet::fuzz {

/// Cards with real plans, for models of one layer and a few dozen weights.
ModelCard small_encoder();
ModelCard small_decoder();

}  // namespace tercet::fuzz
