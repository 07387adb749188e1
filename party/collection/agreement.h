#pragma once

// How three stores that a crash may have left different act as one. New shares are staged, a party remembers
// what it has withdrawn until all have, and each turn begins by settling both.

#include "core/descriptor.h"
#include "party/collection/store.h"
#include "party/serve/joint_call.h"

namespace tercet::collection {

/// The sole use of a collection's name at all three parties, among threads and processes. Party 0 takes its
/// lock first, so the others see turns in its order. Its holder must wait for no account and no Admission.
class CollectionLock {
 public:
  /// Returns once all three have it. Two rounds.
  CollectionLock(JointCall& joint, const Store& store, const std::string& name);

  /// The same, with any interrupted change settled. Throws `refused` if the collection was deleted in the
  /// meantime.
  CollectionLock(JointCall& joint, Store& store, const Settings& collection);

 private:
  Descriptor lock_;
};

/// Finishes or undoes an interrupted change of any of a collection's shelves, during its turn. Throws
/// `refused` if a party has lost a change that another has applied. One round if nothing is staged.
void settle_changes(JointCall& joint, Store& store, const Settings& collection, std::optional<int> lost = {});

/// Erases these rows, during the collection's turn. If one party has erased a record, the others do so at the
/// next turn at the latest. But not under aby3, where a party could abuse that to remove records of its
/// choice.
void withdraw_together(JointCall& joint, Store& store, const Settings& collection,
                       std::span<const std::int64_t> rows);

/// Seals the records, and puts them at all three parties or at none, during the collection's turn. They must
/// have new tags.
void put_together(JointCall& joint, Store& store, const Settings& collection, std::span<HeldRecord> records);

/// An id that was never used, whatever the caller sent: each party gives a random part. One round, and
/// under aby3 another, since a party could give the other two different parts.
std::string draw_id(JointCall& joint);

/// The marks that each party holds, sorted, or nothing if they all hold the same. They compare a digest, and
/// send their lists only if that differs.
using Holdings = std::array<std::vector<Digest>, kParties>;
std::optional<Holdings> compare_marks(JointCall& joint, std::span<const Digest> marks);

int count_holders(const std::optional<Holdings>& holdings, const Digest& mark);

}  // namespace tercet::collection
