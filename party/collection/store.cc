// Store's file and collections. store_records.cc has their records.

#include "party/collection/store.h"

#include "api/wire.h"
#include "core/error.h"
#include "party/collection/schema.h"
#include "privacy/ledger/damage.h"

namespace tercet::collection {
namespace {

using Row = privacy::Database::Row;

/// Each format adds one table.
void check_format(privacy::Database& database) {
  database.run(
      "SELECT user_version - (SELECT count(*) FROM sqlite_schema WHERE name IN "
      "('protocols', 'changes', 'searchers')) FROM pragma_user_version",
      {}, [](const Row& row) {
        if (row.integer(0) != kVersion) throw privacy::DamagedRow("its tables are not those of its format");
      });
}

}  // namespace

Store::Store(const std::filesystem::path& data_folder, int party)
    : file_(data_folder / "collections.sqlite"),
      party_(party),
      database_(file_, kVersion, kSchema,
                {.page_bytes = kPageBytes,
                 .upgrades = {kProtocolsTable, kSealsAndChanges, kSearchersTable},
                 .cure_in_service = concat("Rebuild it with `tercet cluster recover --party ", party,
                                           "`, and --cluster FILE or --local.")}),
      reserve_(file_) {
  reserve_.fit();
  try {
    check_format(database_);
    static_cast<void>(find(""));
  } catch (const Error&) {
    if (damage().empty()) throw;
  }
}

void Store::replace_if_damaged() {
  database_.replace_if_damaged(privacy::damaged_file(file_));
}

std::vector<Settings> Store::find(const std::string& name) {
  std::vector<Settings> found;
  const auto read = [&](const Row& row) {
    found.push_back({.name = row.text(0),
                     .id = row.text(1),
                     .model = row.text(2),
                     .card_digest = row.text(3),
                     .budget = {row.real(4), row.real(5)},
                     .layout = {.tokens = static_cast<int>(row.integer(6)),
                                .labels = row.integer(7) != 0,
                                .embedding = row.integer(8) != 0,
                                .terms = row.integer(9) != 0,
                                .records_per_subject = static_cast<int>(row.integer(10))}});
    if (row.text(11) != kRecordScheme || row.integer(12) != party_) {
      throw privacy::DamagedRow(
          concat("it has party ", row.integer(12), "'s ", row.text(11), " shares of ", found.back().title()));
    }
    found.back().protocol = protocol_of(found.back());
    read_searcher(found.back());
  };
  database_.run(
      "SELECT name, id, model, card_digest, epsilon, delta, tokens, labels, embedding, terms, "
      "records_per_subject, scheme, party FROM collections WHERE ? IN ('', name) ORDER BY name",
      {name}, read);
  return found;
}

Protocol Store::protocol_of(const Settings& collection) {
  std::string name = kMaskedProtocol;
  database_.run("SELECT protocol FROM protocols WHERE collection = ?", {collection.id},
                [&](const Row& row) { name = row.text(0); });
  try {
    return parse_protocol(name);
  } catch (const Error&) {
    throw privacy::DamagedRow(concat("it gives ", collection.title(),
                                     " an unknown protocol: if a later release wrote it, use that instead"));
  }
}

void Store::read_searcher(Settings& collection) {
  database_.run("SELECT searcher FROM searchers WHERE collection = ?", {collection.id}, [&](const Row& row) {
    collection.layout.searchable = true;
    collection.searcher = row.text(0);
  });
}

void Store::erase_settings(const std::string& name) {
  database_.run("DELETE FROM searchers WHERE collection = (SELECT id FROM collections WHERE name = ?)",
                {name});
  database_.run("DELETE FROM protocols WHERE collection = (SELECT id FROM collections WHERE name = ?)",
                {name});
  database_.run("DELETE FROM collections WHERE name = ?", {name});
}

std::string Store::id_of(const std::string& name) {
  std::string id;
  database_.run("SELECT id FROM collections WHERE name = ?", {name},
                [&](const Row& row) { id = row.text(0); });
  return id;
}

std::string Store::card(const Settings& collection) {
  std::optional<std::string> card;
  database_.run("SELECT card FROM collections WHERE id = ?", {collection.id},
                [&](const Row& row) { card = row.text(0); });
  if (!card) fail(ErrorKind::refused, collection.title(), " has just been deleted");
  ensure(to_hex(Sha256().add(*card).finish()) == collection.card_digest, file_.string(),
         " has a damaged model card for ", collection.title(), ". ", privacy::kDamageCure);
  return std::move(*card);
}

std::uint64_t Store::count(const std::string& collection_id) {
  std::uint64_t records = 0;
  database_.run("SELECT count(*) FROM records WHERE collection = ?", {collection_id},
                [&](const Row& row) { records = row.integer(0); });
  return records;
}

bool Store::has_at_most(const Settings& collection, std::uint64_t most) {
  std::uint64_t numbers = 0;
  database_.run("SELECT (SELECT max(number) FROM records) - (SELECT min(number) FROM records) + 1", {},
                [&](const Row& row) { numbers = row.integer(0); });
  return numbers <= most || count(collection.id) <= most;
}

std::string Store::revision(const Settings& collection) {
  std::string revision;
  for (const Settings& shelf : collection.shelves()) {
    const Standing changes = standing(shelf);
    if (!changes.staged.empty()) return {};
    const std::uint64_t records = count(shelf.id);
    revision += concat(records, ' ', records == 0 ? "" : changes.current, ';');
  }
  return count(collection.id + kWithdrawn) == 0 ? revision : "";
}

std::uint64_t Store::missing(const Settings& collection) {
  const std::lock_guard lock(missing_mutex_);
  const auto found = missing_.find(collection.id);
  return found == missing_.end() ? 0 : found->second;
}

void Store::set_missing(const Settings& collection, std::uint64_t records) {
  const std::lock_guard lock(missing_mutex_);
  missing_.erase(collection.id);
  if (records != 0) missing_[collection.id] = records;
}

void Store::create(const Settings& collection, const std::string& card) {
  database_.transaction([&] {
    const auto& [name, id, model, card_digest, budget, layout, protocol, searcher] = collection;
    erase_settings(name);
    if (protocol != Protocol::masked) {
      database_.run("INSERT INTO protocols VALUES (?, ?)", {id, protocol_name(protocol)});
    }
    if (layout.searchable) {
      database_.run("INSERT INTO searchers VALUES (?, ?)", {id, searcher});
    }
    database_.run("INSERT INTO collections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  {name, id, kRecordScheme, party_, model, budget.epsilon, budget.delta,
                   std::int64_t{layout.tokens}, std::int64_t{layout.labels}, std::int64_t{layout.embedding},
                   std::int64_t{layout.terms}, std::int64_t{layout.records_per_subject}, card_digest, card});
  });
}

void Store::erase(const std::string& name) {
  const Settings collection = {.id = id_of(name)};
  std::vector<std::string> places = {collection.id + kWithdrawn};
  for (const Settings& shelf : collection.shelves())
    places.insert(places.end(), {shelf.id + kStaged, shelf.id});
  const auto erase_whole = [&] {
    database_.transaction([&] {
      for (const std::string& place : places) {
        database_.run("DELETE FROM records WHERE collection = ?", {place});
        database_.run("DELETE FROM changes WHERE collection = ?", {place});
      }
      erase_settings(name);
    });
  };
  try {
    erase_whole();
  } catch (const privacy::NoRoom&) {
    for (const std::string& place : places) erase_rows(rows_at(place));
    reserve_.lend_to(erase_whole);
  }
  shrink();
}

/// Gives the free pages back to the disk, if that means copying little and there is room for it.
void Store::shrink() try {
  constexpr std::int64_t kMostCopiedBytes = 64 << 20;
  bool is_worth_it = false;
  database_.run(
      "SELECT freelist_count > page_count / 2 AND (page_count - freelist_count) * page_size <= ? "
      "FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
      {kMostCopiedBytes}, [&](const Row& row) { is_worth_it = row.integer(0) != 0; });
  if (!is_worth_it) return;
  reserve_.lend_to([&] { database_.run("VACUUM"); });
  reserve_.fit();
} catch (const privacy::NoRoom&) {
  return;  // Later records use those pages.
}

void Store::erase_strays() {
  std::error_code ignored;
  std::filesystem::remove(privacy::damaged_file(file_), ignored);
  database_.run(
      "DELETE FROM records WHERE number IN "
      "(SELECT number FROM records WHERE substr(collection, 1, 32) NOT IN (SELECT id FROM collections))");
}

}  // namespace tercet::collection
