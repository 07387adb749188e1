#pragma once

// How three stores that a crash may have left different act as one. New shares are staged, and each turn
// begins by settling them. A record counts only while all three hold it alike, so a removal that reached only
// some has happened. A party could abuse that to leave records of its choice out, so under aby3 a release
// stops at a record that any of them lacks.

#include "net/rpc/descriptor.h"
#include "party/collection/store.h"
#include "party/meeting.h"

namespace tercet::collection {

/// The sole use of a collection's name at all three parties, among threads and processes. Party 0 takes its
/// lock first, so the others see turns in its order. Its holder must wait for no account and no Admission.
class Turn {
 public:
  /// Returns once all three have it. Two rounds.
  Turn(Meeting& meeting, const Store& store, const std::string& name);

  /// The same, with any interrupted change settled. Throws `refused` if the collection was deleted in the
  /// meantime.
  Turn(Meeting& meeting, Store& store, const Settings& collection);

 private:
  Descriptor lock_;
};

/// Finishes or undoes an interrupted change of a collection or its answers, during its turn. Throws `refused`
/// if a party has lost a change that another has applied. One round if nothing is staged.
void settle_changes(Meeting& meeting, Store& store, const Settings& collection, std::optional<int> lost = {});

/// Seals the records, and puts them at all three parties or at none, during the collection's turn. They must
/// have new tags.
void put_together(Meeting& meeting, Store& store, const Settings& collection, std::span<HeldRecord> records);

/// An id that was never used, whatever the caller sent: each party gives a random part. One round, and
/// under aby3 another, since a party could give the other two different parts.
std::string draw_id(Meeting& meeting);

/// For each of this party's marks, how many of the three have it. They compare a digest, and send their
/// lists only if that differs.
std::vector<int> count_holders(Meeting& meeting, std::span<const Digest> marks);

/// The records that a release reads, in an order that all three parties have in common.
struct Snapshot {
  std::vector<std::int64_t> rows;
  std::string digest;
};

/// Valid during the turn. Throws if a subject has more of the records than the collection allows.
Snapshot take_snapshot(Meeting& meeting, Store& store, const Settings& collection);

}  // namespace tercet::collection
