#include "party/collection/agreement.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "core/error.h"

namespace tercet::collection {
namespace {

/// Locks one byte of an empty file, at a place that the name gives. The system frees it if the process dies.
Descriptor lock_name(Meeting& meeting, const std::filesystem::path& file, const std::string& name) {
  Descriptor descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  ensure(static_cast<bool>(descriptor), "cannot open ", file.string(), ": ", system_reason());
  std::uint32_t place = 0;
  std::memcpy(&place, Sha256().add(name).finish().data(), sizeof(place));
  struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = place, .l_len = 1};
  while (fcntl(descriptor.get(), F_OFD_SETLK, &range) != 0) {
    if (errno != EAGAIN && errno != EACCES && errno != EINTR) {
      fail(ErrorKind::internal, "cannot lock ", file.string(), ": ", system_reason());
    }
    meeting.check();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return descriptor;
}

}  // namespace

Turn::Turn(Meeting& meeting, const Store& store, const std::string& name) {
  const std::filesystem::path file = std::filesystem::path(store.file()).replace_extension("turns");
  if (meeting.leads()) lock_ = lock_name(meeting, file, name);
  meeting.exchange({});
  // This waits only for a turn that party 0 has ended already.
  if (!meeting.leads()) lock_ = lock_name(meeting, file, name);
  meeting.exchange({});
}

Turn::Turn(Meeting& meeting, Store& store, const Settings& collection)
    : Turn(meeting, store, collection.name) {
  if (store.id_of(collection.name) != collection.id) {
    fail(ErrorKind::refused, collection.title(), " has just been deleted");
  }
  settle_changes(meeting, store, collection);
}

void settle_changes(Meeting& meeting, Store& store, const Settings& collection, std::optional<int> lost) {
  const std::array shelves = {collection, collection.answers()};
  const auto is_clean = [&](const Settings& shelf) { return store.standing(shelf).staged.empty(); };
  const auto said = meeting.exchange(std::ranges::all_of(shelves, is_clean) ? "" : "staged");
  if (std::ranges::count(said, "") == kParties) return;
  for (const Settings& shelf : shelves) {
    const Verdict verdict = settle(meeting, store.standing(shelf), lost);
    store.carry_out(shelf, verdict);
    if (verdict.settled) continue;
    fail(ErrorKind::refused, "a party has lost a change of ", collection.title(),
         " that another has applied. Rebuild that party with `tercet cluster recover`.");
  }
}

void put_together(Meeting& meeting, Store& store, const Settings& collection, std::span<HeldRecord> records) {
  if (records.empty()) return;
  std::vector<ShareDigests> digests;
  for (const HeldRecord& held : records) digests.push_back(held.digests(collection));
  const std::vector<Seal> seals = seal_together(meeting, digests);
  for (std::size_t i = 0; i < records.size(); ++i) records[i].seal = seals[i];

  // A tag is new, and goes in no other change.
  const std::string& change = records.front().record.tag;
  store.stage(collection, change, records);
  if (!meeting.all_say("staged " + change))
    fail(ErrorKind::cheating, "the parties staged different changes of ", collection.title());
  store.carry_out(collection, {.apply = change});
}

std::string draw_id(Meeting& meeting) {
  Digest nonce{};
  random_bytes(nonce);
  Sha256 hash;
  for (const std::string& each : meeting.exchange(to_hex(nonce))) hash.add(each);
  const Digest digest = hash.finish();
  std::string id = to_hex(std::span(digest).first(16));
  if (detects_cheating(meeting.protocol())) meeting.confirm(id);
  return id;
}

std::vector<int> count_holders(Meeting& meeting, std::span<const Digest> marks) {
  std::vector<int> holders(marks.size(), kParties);
  const std::string_view own(reinterpret_cast<const char*>(marks.data()), marks.size_bytes());
  if (meeting.all_say(own)) return holders;
  for (const std::string& list : meeting.exchange(own)) {
    std::vector<Digest> theirs(list.size() / sizeof(Digest));
    std::copy_n(list.data(), theirs.size() * sizeof(Digest), reinterpret_cast<char*>(theirs.data()));
    std::sort(theirs.begin(), theirs.end());
    for (std::size_t i = 0; i < marks.size(); ++i) {
      if (!std::binary_search(theirs.begin(), theirs.end(), marks[i])) --holders[i];
    }
  }
  return holders;
}

Snapshot take_snapshot(Meeting& meeting, Store& store, const Settings& collection) {
  std::vector<std::int64_t> rows;
  std::vector<Digest> marks;
  std::vector<bool> starts_subject;
  std::string subject;
  store.each_record(collection, [&](std::int64_t row, const Record& record) {
    rows.push_back(row);
    marks.push_back(record.mark());
    starts_subject.push_back(record.subject != subject);
    subject = record.subject;
  });
  const std::vector<int> holders = count_holders(meeting, marks);
  const auto id_at = [&](std::size_t index) {
    std::string id;
    store.each_record(collection, [&](std::int64_t row, const Record& record) {
      if (row == rows[index]) id = record.id;
    });
    return id;
  };

  const int cap = collection.layout.records_per_subject;
  Snapshot snapshot;
  Sha256 hash;
  int of_subject = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (starts_subject[i]) of_subject = 0;
    if (holders[i] != kParties && detects_cheating(meeting.protocol())) {
      fail(ErrorKind::cheating, "a party denies holding record \"", id_at(i), "\" of ", collection.title(),
           ", so nothing was released or charged. If adding or removing that record was interrupted, repeat "
           "that command.");
    }
    if (holders[i] != kParties) continue;
    // Adding keeps the cap too, but the noise is scaled to it, so it must hold for this very set.
    if (cap != 0 && ++of_subject > cap) {
      fail(ErrorKind::refused, "in ", collection.title(), ", the subject of record \"", id_at(i),
           "\" has more records than the cap of ", cap, ". The collection's owner must remove some.");
    }
    snapshot.rows.push_back(rows[i]);
    hash.add(marks[i]);
  }
  snapshot.digest = to_hex(hash.finish());
  return snapshot;
}

}  // namespace tercet::collection
