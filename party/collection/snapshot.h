#pragma once

#include "party/collection/store.h"
#include "party/meeting.h"

namespace tercet::collection {

/// The records to read, in an order that all three parties have in common.
struct Snapshot {
  std::vector<std::int64_t> rows;
  std::string digest;
};

/// Valid during the turn. It has at most `cap` records of a subject, unless that is 0. Throws `refused`, or
/// `cheating` under aby3, and names the party, unless all three hold the same records.
Snapshot take_snapshot(Meeting& meeting, Store& store, const Settings& collection, int cap);

}  // namespace tercet::collection
