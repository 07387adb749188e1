#pragma once

#include "party/collection/store.h"
#include "party/upkeep/step.h"

namespace tercet::upkeep {

/// Makes the lost party's collection what the survivors both have: settings, records and stored answers.
/// Returns whether the three now hold one.
bool recover_collection(const Recovery& recovery, collection::Store& store, const std::string& name);

/// Replaces the shares of a collection's records and stored answers with new, sealed ones, a page at a time.
void refresh_collection(const Step& step, collection::Store& store, const std::string& name);

}  // namespace tercet::upkeep
