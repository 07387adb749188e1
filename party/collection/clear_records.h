#pragma once

// A record whose id is in the clear has no check of its content, so that is compared on shares.
// docs/privacy-design.md has the argument.

#include "party/collection/addition.h"

namespace tercet::collection {

/// Turns `present` into `conflict` for each such record, unless its subject and tokens are the stored ones.
/// During the collection's turn. The parties learn the outcomes, and nothing else of a text.
void compare_clear_records(JointCall& joint, Store& store, const Addition& addition,
                           std::span<Outcome> outcomes);

}  // namespace tercet::collection
