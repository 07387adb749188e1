#pragma once

#include "models/model.h"

namespace tercet::fuzz {

/// Cards of two small layers, whose graphs have every operation and option between them.
std::vector<ModelCard> small_graphs();

/// Seeded weights below 1, and no plan.
Model with_weights(const ModelCard& card);

}  // namespace tercet::fuzz
