#include "api/privacy_wire.h"
#include "party/collection/agreement.h"
#include "party/upkeep/collections.h"
#include "party/upkeep/pages.h"
#include "party/upkeep/seal_parts.h"
#include "privacy/ledger/damage.h"

namespace tercet::upkeep {
namespace {

using collection::HeldRecord;
using collection::Settings;

/// The settings and the card, or nothing.
std::string describe(const Recovery& recovery, collection::Store& store, const std::string& name) try {
  const std::vector<Settings> found = store.find(name);
  if (found.empty()) return {};
  v1::CollectionEntry entry;
  write_settings(found[0], entry);
  entry.set_card(store.card(found[0]));
  return entry.SerializeAsString();
} catch (const Error& error) {
  if (!recovery.is_lost() || error.kind() != ErrorKind::internal) throw;
  return {};
}

void give(const Recovery& recovery, const HeldRecord& held) {
  v1::RecordPart part;
  part.set_id(held.record.id);
  part.set_subject(held.record.subject);
  part.set_contributor(held.record.contributor);
  part.set_tag(held.record.tag);
  const std::span words(held.components.at(recovery.common_side()));
  part.set_component(words.data(), words.size_bytes());
  *part.mutable_seal() = part_of(recovery, held.seal);
  recovery.joint.tell(recovery.lost, part.SerializeAsString());
}

HeldRecord take(const Recovery& recovery, const Settings& shelf, const Digest& mark) {
  HeldRecord held;
  std::array<v1::SealPart, 2> seal_parts;
  for (std::size_t side = 0; side < 2; ++side) {
    const int from = recovery.source(side);
    const auto part = parse_said<v1::RecordPart>(from, recovery.joint.hear(from));
    held.record = {part.id(), part.subject(), part.contributor(), part.tag()};
    if (held.record.mark() != mark)
      fail(ErrorKind::cheating, "party ", from, " sent another record of ", shelf.title(),
           " than it had listed");
    held.components.at(side) = to_words(std::as_bytes(std::span(part.component())));
    seal_parts.at(side) = part.seal();
  }
  const std::string what = concat("record \"", held.record.id, "\" of ", shelf.title());
  held.seal = join_seal(recovery, seal_parts, held.digests(shelf), what);
  if (held.components[0].size() != held.components[1].size())
    fail(ErrorKind::cheating, recovery.survivors(), " give components of different sizes for ", what);
  return held;
}

/// Takes the records that fail their checksums out of the lost party's page, and returns their rows.
std::vector<std::int64_t> take_out_damaged(collection::Store& store, const Settings& shelf,
                                           Pages::Page& page) {
  std::vector<std::int64_t> damaged;
  std::erase_if(page, [&](const auto& item) {
    try {
      static_cast<void>(store.read(shelf, item.second));
      return false;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::internal) throw;
      damaged.push_back(item.second);
      return true;
    }
  });
  return damaged;
}

/// A survivor that has set a damaged file aside, and so may lack records that were never withdrawn.
std::optional<int> half_recovered(const Recovery& recovery, const collection::Store& store) {
  const bool has_file = std::filesystem::exists(privacy::damaged_file(store.file()));
  const std::array<std::string, kParties> said = recovery.broadcast(has_file ? "damaged" : "");
  for (const int party : {recovery.source(0), recovery.source(1)}) {
    if (!said.at(party).empty()) return party;
  }
  return std::nullopt;
}

void recover_page(const Recovery& recovery, collection::Store& store, Pages& pages,
                  std::optional<int> unsure) {
  Pages::Page page = pages.next();
  std::vector<std::int64_t> unwanted;
  if (recovery.is_lost()) store.reading([&] { unwanted = take_out_damaged(store, pages.shelf(), page); });
  const std::array<std::set<Digest>, kParties> marks = compare(recovery, page);
  const std::set<Digest>& first = marks.at(recovery.source(0));
  const std::set<Digest>& second = marks.at(recovery.source(1));

  std::vector<HeldRecord> taken;
  Pages::Page wanted;
  for (const Digest& mark : first) {
    if (!second.contains(mark) || marks.at(recovery.lost).contains(mark)) continue;
    if (recovery.is_lost()) {
      taken.push_back(take(recovery, pages.shelf(), mark));
    } else {
      wanted.emplace(mark, page.at(mark));
    }
    recovery.reply.set_copied(recovery.reply.copied() + 1);
  }
  if (!recovery.is_lost()) {
    for (const auto& [mark, held] : pages.read(wanted)) give(recovery, held);
    return;
  }

  // What neither survivor has was withdrawn or refreshed after this party's backup was made.
  for (const auto& [mark, row] : page) {
    if (first.contains(mark) || second.contains(mark)) continue;
    if (unsure) {
      fail(ErrorKind::refused, "it alone holds records of ", pages.shelf().title(), ", and party ", *unsure,
           "'s collections.sqlite.damaged may have their other shares, so they were not erased. Repair that "
           "file and put it back, or delete it to give those records up.");
    }
    unwanted.push_back(row);
  }
  store.erase_rows(unwanted);
  store.put(pages.shelf(), taken);
}

}  // namespace

bool recover_collection(const Recovery& recovery, collection::Store& store, const std::string& name) {
  const collection::CollectionLock locked(recovery.joint, store, name);
  const std::array<std::string, kParties> said = recovery.broadcast(describe(recovery, store, name));
  const std::string& agreed = said.at(recovery.source(0));
  if (agreed != said.at(recovery.source(1))) {
    fail(ErrorKind::refused, recovery.survivors(), " do not hold the same collection \"", name,
         "\", so it cannot be rebuilt. If creating or deleting it was interrupted, repeat that command.");
  }
  if (agreed.empty()) {
    if (said.at(recovery.lost).empty()) return false;
    recovery.notice("only party ", recovery.lost, " has the collection \"", name,
                    "\". Delete it with `tercet collection delete`.");
    return false;
  }

  const auto entry = parse_said<v1::CollectionEntry>(recovery.source(0), agreed);
  const Settings collection = collection::read_settings(entry);
  // Until its last record is there, an empty party has no such collection, so no release can read a part of
  // it.
  if (recovery.is_lost() && store.id_of(name) != collection.id) store.erase(name);
  settle_changes(recovery.joint, store, collection, recovery.lost);
  const std::optional<int> unsure = half_recovered(recovery, store);
  for (Pages& pages : pages_of(recovery, store, collection)) {
    while (!pages.done()) recover_page(recovery, store, pages, unsure);
  }
  if (recovery.is_lost() && said.at(recovery.lost) != agreed) store.create(collection, entry.card());
  store.set_missing(collection, 0);
  recovery.joint.confirm("recovered " + collection.id);
  return true;
}

}  // namespace tercet::upkeep
