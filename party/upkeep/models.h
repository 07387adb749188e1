#pragma once

#include "party/store/catalogue.h"
#include "party/upkeep/step.h"

namespace tercet::upkeep {

/// Gives the lost party its share of the survivors' model, unless it has that whole. Returns whether the
/// three now hold one.
bool recover_model(const Recovery& recovery, Catalogue& catalogue, const std::string& name);

/// Replaces a model's shares with a new, sealed sharing of the same weights.
void refresh_model(const Step& step, Catalogue& catalogue, const std::string& name);

}  // namespace tercet::upkeep
