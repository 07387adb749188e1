#pragma once

#include "party/collection/store.h"
#include "party/serve/joint_call.h"

namespace tercet::collection {

/// The records to read, in an order that all three parties have in common.
struct Snapshot {
  std::vector<std::int64_t> rows;
  std::string digest;

  /// Bounds on the number of rows that say nothing of subjects or of any contributor's part: 1, and all the
  /// records. Both are the latter without a cap, or with one contributor, who keeps to the cap by itself.
  std::uint64_t fewest = 0;
  std::uint64_t most = 0;
};

/// Valid during the turn. It has at most `cap` records of a subject, unless that is 0. Throws `refused`, or
/// `cheating` under aby3, and names the party, unless all three hold the same records.
Snapshot take_snapshot(JointCall& joint, Store& store, const Settings& collection, int cap);

/// The number of rows, for a client. The exact one would show a contributor whether others have records of
/// its subject, so between the bounds it has noise to suit the release's `charge`.
std::uint64_t noised_count(JointCall& joint, const Device& device, const Snapshot& snapshot, int cap,
                           const privacy::Charge& charge);

}  // namespace tercet::collection
