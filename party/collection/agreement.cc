#include "party/collection/agreement.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <sstream>
#include <thread>

#include "core/error.h"
#include "party/store/joint_seal.h"

namespace tercet::collection {
namespace {

/// Locks one byte of an empty file, at a place that the name gives. The system frees it if the process dies.
Descriptor lock_name(JointCall& joint, const std::filesystem::path& file, const std::string& name) {
  Descriptor descriptor(open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  ensure(static_cast<bool>(descriptor), "cannot open ", file.string(), ": ", system_reason());
  std::uint32_t place = 0;
  std::memcpy(&place, Sha256().add(name).finish().data(), sizeof(place));
  struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = place, .l_len = 1};
  while (fcntl(descriptor.get(), F_OFD_SETLK, &range) != 0) {
    if (errno != EAGAIN && errno != EACCES && errno != EINTR) {
      fail(ErrorKind::internal, "cannot lock ", file.string(), ": ", system_reason());
    }
    joint.check();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return descriptor;
}

/// A line with the tag and the id of each record that this party has withdrawn, and another may not have.
std::string list_withdrawn(Store& store, const Settings& collection) {
  std::string list;
  store.each_withdrawn(collection, [&](std::int64_t /*row*/, const Record& record) {
    list += concat(record.tag, ' ', record.id, '\n');
  });
  return list;
}

void end_withdrawal(JointCall& joint, Store& store, const Settings& collection) {
  joint.exchange({});
  store.forget_withdrawn(collection);
}

void finish_withdrawal(JointCall& joint, Store& store, const Settings& collection, const std::string& own) {
  std::set<std::int64_t> rows;
  const auto find = [&](const std::string& list) {
    std::istringstream lines(list);
    for (std::string tag, id; std::getline(lines, tag, ' ') && std::getline(lines, id);) {
      store.each_with_id(collection, id, [&](std::int64_t row, const Record& record) {
        if (record.tag == tag) rows.insert(row);
      });
    }
  };
  for (const std::string& list : joint.exchange(own)) store.reading([&] { find(list); });
  store.erase_rows(std::vector(rows.begin(), rows.end()));
  end_withdrawal(joint, store, collection);
}

}  // namespace

CollectionLock::CollectionLock(JointCall& joint, const Store& store, const std::string& name) {
  const std::filesystem::path file = std::filesystem::path(store.file()).replace_extension("turns");
  if (joint.leads()) lock_ = lock_name(joint, file, name);
  joint.exchange({});
  // This waits only for a turn that party 0 has ended already.
  if (!joint.leads()) lock_ = lock_name(joint, file, name);
  joint.exchange({});
}

CollectionLock::CollectionLock(JointCall& joint, Store& store, const Settings& collection)
    : CollectionLock(joint, store, collection.name) {
  if (store.id_of(collection.name) != collection.id) {
    fail(ErrorKind::refused, collection.title(), " has just been deleted");
  }
  settle_changes(joint, store, collection);
}

void settle_changes(JointCall& joint, Store& store, const Settings& collection, std::optional<int> lost) {
  const std::array shelves = collection.shelves();
  const auto is_clean = [&](const Settings& shelf) { return store.standing(shelf).staged.empty(); };
  const bool trusts = !detects_cheating(collection.protocol) && !detects_cheating(joint.protocol());
  const std::string withdrawn = trusts ? list_withdrawn(store, collection) : "";
  const auto said =
      joint.exchange(withdrawn.empty() && std::ranges::all_of(shelves, is_clean) ? "" : "staged");
  if (std::ranges::count(said, "") == kParties) return;
  for (const Settings& shelf : shelves) {
    const Verdict verdict = settle(joint, store.standing(shelf), lost);
    store.carry_out(shelf, verdict);
    if (verdict.settled) continue;
    fail(ErrorKind::refused, "a party has lost a change of ", collection.title(),
         " that another has applied. Rebuild that party with `tercet cluster recover`.");
  }
  if (trusts) finish_withdrawal(joint, store, collection, withdrawn);
}

void withdraw_together(JointCall& joint, Store& store, const Settings& collection,
                       std::span<const std::int64_t> rows) {
  if (detects_cheating(collection.protocol)) return store.erase_rows(rows);
  store.withdraw_rows(collection, rows);
  end_withdrawal(joint, store, collection);
}

void put_together(JointCall& joint, Store& store, const Settings& collection, std::span<HeldRecord> records) {
  if (records.empty()) return;
  std::vector<ShareDigests> digests;
  for (const HeldRecord& held : records) digests.push_back(held.digests(collection));
  const std::vector<Seal> seals = seal_together(joint, digests);
  for (std::size_t i = 0; i < records.size(); ++i) records[i].seal = seals[i];

  // A tag is new, and goes in no other change.
  const std::string& change = records.front().record.tag;
  store.stage(collection, change, records);
  if (!joint.all_say("staged " + change))
    fail(ErrorKind::cheating, "the parties staged different changes of ", collection.title());
  store.carry_out(collection, {.apply = change});
}

std::string draw_id(JointCall& joint) {
  Digest nonce{};
  random_bytes(nonce);
  Sha256 hash;
  for (const std::string& each : joint.exchange(to_hex(nonce))) hash.add(each);
  const Digest digest = hash.finish();
  std::string id = to_hex(std::span(digest).first(16));
  if (detects_cheating(joint.protocol())) joint.confirm(id);
  return id;
}

std::optional<Holdings> compare_marks(JointCall& joint, std::span<const Digest> marks) {
  const std::string_view own(reinterpret_cast<const char*>(marks.data()), marks.size_bytes());
  if (joint.all_say(own)) return std::nullopt;
  Holdings holdings;
  std::ranges::transform(joint.exchange(own), holdings.begin(), [](const std::string& list) {
    std::vector<Digest> theirs(list.size() / sizeof(Digest));
    std::copy_n(list.data(), theirs.size() * sizeof(Digest), reinterpret_cast<char*>(theirs.data()));
    std::sort(theirs.begin(), theirs.end());
    return theirs;
  });
  return holdings;
}

int count_holders(const std::optional<Holdings>& holdings, const Digest& mark) {
  if (!holdings) return kParties;
  return static_cast<int>(std::ranges::count_if(*holdings, [&](const std::vector<Digest>& marks) {
    return std::binary_search(marks.begin(), marks.end(), mark);
  }));
}

}  // namespace tercet::collection
