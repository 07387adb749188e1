#pragma once

#include "party/collection/store.h"
#include "party/serve/joint_call.h"

namespace tercet::collection {

/// As privacy.proto numbers them.
enum class Outcome { added, present, taken, subject_full, conflict };

struct Addition {
  const Settings& collection;
  std::vector<Record> records;  ///< Of one contributor, with different ids, and still without tags.
  BatchShare batch;

  /// Runs the model on some of the records. It is called outside the collection's turn.
  std::function<RecordShares(const BatchShare& part)> contribute;
};

/// One party's part in adding a batch, which the three have confirmed. When it has returned at all three,
/// the records that it calls added or present count.
std::vector<Outcome> add_records(JointCall& joint, Store& store, Addition addition);

}  // namespace tercet::collection
