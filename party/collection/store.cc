#include "party/collection/store.h"

#include <algorithm>

#include "core/error.h"
#include "party/privacy_wire.h"
#include "privacy/damage.h"

namespace tercet::collection {
namespace {

using Row = privacy::Database::Row;
using Bytes = std::span<const std::byte>;

constexpr int kVersion = 1;

// SQLite moves the start of a row, up to a page of it, and may leave a copy that no deletion finds. The rest
// is in overflow pages, which stay where they are and are zeroed when freed. So a page of padding comes
// before the shares, and pages are small.
constexpr int kPageBytes = 1024;

constexpr const char* kSchema = R"(
CREATE TABLE collections (
  name TEXT PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  scheme TEXT NOT NULL,
  party INTEGER NOT NULL,
  model TEXT NOT NULL,
  epsilon REAL NOT NULL,
  delta REAL NOT NULL,
  tokens INTEGER NOT NULL,
  labels INTEGER NOT NULL,
  embedding INTEGER NOT NULL,
  terms INTEGER NOT NULL,
  records_per_subject INTEGER NOT NULL,
  card_digest TEXT NOT NULL,
  card TEXT NOT NULL
);
CREATE TABLE records (
  number INTEGER PRIMARY KEY,
  collection TEXT NOT NULL,
  id TEXT NOT NULL,
  subject TEXT NOT NULL,
  contributor TEXT NOT NULL,
  tag TEXT NOT NULL,
  checksum BLOB NOT NULL,
  padding BLOB NOT NULL,
  first_component BLOB NOT NULL,
  second_component BLOB NOT NULL,
  UNIQUE (collection, id)
);
-- Lists a collection without reading its shares.
CREATE INDEX records_by_subject ON records (collection, subject, id, contributor, tag);
)";

/// A collection without a row is under masked.
constexpr int kWithProtocols = 2;
constexpr const char* kProtocolsTable =
    "CREATE TABLE protocols (collection TEXT PRIMARY KEY, protocol TEXT NOT NULL) WITHOUT ROWID";

constexpr int kWithSeals = 3;
constexpr const char* kSealsAndChanges = R"(
ALTER TABLE records ADD COLUMN seal BLOB NOT NULL DEFAULT x'';
CREATE TABLE changes (collection TEXT PRIMARY KEY, applied TEXT NOT NULL, staged TEXT NOT NULL) WITHOUT ROWID
)";

/// A collection without a row is not searchable.
constexpr int kWithSearchers = 4;
constexpr const char* kSearchersTable =
    "CREATE TABLE searchers (collection TEXT PRIMARY KEY, searcher TEXT NOT NULL) WITHOUT ROWID";

/// Follows the id in the `collection` of a staged record.
constexpr const char* kStaged = " staged";

/// The same for what is left of a withdrawn record until all three parties have erased it.
constexpr const char* kWithdrawn = " withdrawn";

constexpr const char* kIsClear = "id NOT GLOB 'keyed:*'";
static_assert(kKeyedPrefix == "keyed:");

/// Each format adds one table.
void check_format(privacy::Database& database) {
  database.run(
      "SELECT user_version - (SELECT count(*) FROM sqlite_schema WHERE name IN "
      "('protocols', 'changes', 'searchers')) FROM pragma_user_version",
      {}, [](const Row& row) {
        if (row.integer(0) != kVersion) throw privacy::DamagedRow("its tables are not those of its format");
      });
}

/// About what they take in the file.
std::uint64_t size_of(std::span<const HeldRecord> records) {
  std::uint64_t bytes = 0;
  for (const HeldRecord& held : records)
    bytes += 3 * kPageBytes + 2 * held.components[0].size() * sizeof(std::uint64_t);
  return bytes;
}

Bytes bytes_of(const std::optional<Seal>& seal) {
  return seal ? std::as_bytes(std::span(&*seal, 1)) : Bytes();
}

Record read_record(const Row& row) {
  return {row.text(0), row.text(1), row.text(2), row.text(3)};
}

/// It also ties the shares to their place, so that those of another party or record do not pass.
Digest checksum(std::int64_t party, const Settings& collection, const HeldRecord& held) {
  return Sha256()
      .add(concat(kRecordScheme, ' ', party, ' ', collection.id, ' '))
      .add(held.record.mark())
      .add(std::as_bytes(std::span(held.components[0])))
      .add(std::as_bytes(std::span(held.components[1])))
      .add(bytes_of(held.seal))
      .finish();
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
  has_seals_ = false;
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

bool Store::has_seals() {
  if (!has_seals_) has_seals_ = database_.format() >= kWithSeals;
  return has_seals_;
}

Protocol Store::protocol_of(const Settings& collection) {
  std::string name = kMaskedProtocol;
  if (database_.format() >= kWithProtocols) {
    database_.run("SELECT protocol FROM protocols WHERE collection = ?", {collection.id},
                  [&](const Row& row) { name = row.text(0); });
  }
  try {
    return parse_protocol(name);
  } catch (const Error&) {
    throw privacy::DamagedRow(concat("it gives ", collection.title(),
                                     " an unknown protocol: if a later release wrote it, use that instead"));
  }
}

void Store::read_searcher(Settings& collection) {
  if (database_.format() < kWithSearchers) return;
  database_.run("SELECT searcher FROM searchers WHERE collection = ?", {collection.id}, [&](const Row& row) {
    collection.layout.searchable = true;
    collection.searcher = row.text(0);
  });
}

void Store::erase_settings(const std::string& name) {
  if (database_.format() >= kWithSearchers) {
    database_.run("DELETE FROM searchers WHERE collection = (SELECT id FROM collections WHERE name = ?)",
                  {name});
  }
  if (database_.format() >= kWithProtocols) {
    database_.run("DELETE FROM protocols WHERE collection = (SELECT id FROM collections WHERE name = ?)",
                  {name});
  }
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
      database_.upgrade(kWithProtocols);
      database_.run("INSERT INTO protocols VALUES (?, ?)", {id, protocol_name(protocol)});
    }
    if (layout.searchable) {
      database_.upgrade(kWithSearchers);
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
        if (has_seals()) database_.run("DELETE FROM changes WHERE collection = ?", {place});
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

void Store::select(std::string_view condition, std::initializer_list<privacy::Database::Parameter> parameters,
                   const Visitor& visit) {
  database_.run(concat("SELECT id, subject, contributor, tag, number FROM records WHERE ", condition),
                parameters, [&](const Row& row) { visit(row.integer(4), read_record(row)); });
}

void Store::each_record(const Settings& collection, const Visitor& visit) {
  select("collection = ? ORDER BY subject, id", {collection.id}, visit);
}

void Store::each_with_id(const Settings& collection, const std::string& id, const Visitor& visit) {
  const std::string_view name = naming_part(id);
  // No character of a keyed id comes after this one.
  const std::string last = concat(name, is_keyed(id) ? "~" : "");
  select("collection = ? AND id BETWEEN ? AND ?", {collection.id, name, last}, visit);
}

std::vector<std::string> Store::clear_ids(const Settings& collection, const std::string& contributor,
                                          const std::string& after, std::size_t most) {
  std::vector<std::string> ids;
  select(concat("collection = ? AND id > ? AND ", kIsClear, " AND contributor = ? ORDER BY id LIMIT ?"),
         {collection.id, after, contributor, static_cast<std::int64_t>(most)},
         [&](std::int64_t /*row*/, const Record& record) { ids.push_back(record.id); });
  return ids;
}

bool Store::others_have_clear_ids(const Settings& collection, const std::string& contributor) {
  bool found = false;
  select(concat("collection = ? AND ", kIsClear, " AND contributor != ? LIMIT 1"),
         {collection.id, contributor}, [&](std::int64_t /*row*/, const Record& /*record*/) { found = true; });
  return found;
}

void Store::each_of_subject(const Settings& collection, const std::string& subject, const Visitor& visit) {
  select("collection = ? AND subject = ? ORDER BY id", {collection.id, subject}, visit);
}

void Store::each_after(const Settings& collection, const std::string& id, std::size_t most,
                       const Visitor& visit) {
  select("collection = ? AND id > ? ORDER BY id LIMIT ?",
         {collection.id, id, static_cast<std::int64_t>(most)}, visit);
}

std::uint64_t Store::bytes_except(const Settings& collection, const std::string& id) {
  std::uint64_t bytes = 0;
  database_.run("SELECT sum(length(first_component)) FROM records WHERE collection = ? AND id != ?",
                {collection.id, id}, [&](const Row& row) { bytes = row.integer(0); });
  return bytes;
}

void Store::insert(const Settings& collection, const std::string& place,
                   std::span<const HeldRecord> records) {
  database_.upgrade(kWithSeals);
  for (const HeldRecord& held : records) {
    const auto& [record, components, seal] = held;
    const Digest sum = checksum(party_, collection, held);
    database_.run(
        "INSERT OR REPLACE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, "
        "zeroblob((SELECT page_size FROM pragma_page_size)), ?, ?, ?)",
        {place, record.id, record.subject, record.contributor, record.tag, Bytes(sum),
         std::as_bytes(std::span(components[0])), std::as_bytes(std::span(components[1])), bytes_of(seal)});
  }
}

void Store::put(const Settings& collection, std::span<const HeldRecord> records) {
  if (records.empty()) return;
  reserve_.keep_during(size_of(records),
                       [&] { database_.transaction([&] { insert(collection, collection.id, records); }); });
}

void Store::stage(const Settings& collection, const std::string& change,
                  std::span<const HeldRecord> records) {
  const auto write = [&] {
    const Standing before = standing(collection);
    ensure(before.staged.empty(), collection.title(), " has a staged change already");
    insert(collection, collection.id + kStaged, records);
    database_.run("INSERT OR REPLACE INTO changes VALUES (?, ?, ?)", {collection.id, before.current, change});
  };
  reserve_.keep_during(size_of(records), [&] { database_.transaction(write); });
}

Standing Store::standing(const Settings& collection) {
  Standing found;
  if (!has_seals()) return found;
  database_.run("SELECT applied, staged FROM changes WHERE collection = ?", {collection.id},
                [&](const Row& row) {
                  found.current = row.text(0);
                  if (!row.bytes(1).empty()) found.staged = {row.text(1)};
                });
  return found;
}

void Store::carry_out(const Settings& collection, const Verdict& verdict) {
  if (!verdict.apply && verdict.drop.empty()) return;
  const std::string& id = collection.id;
  const auto write = [&] {
    if (verdict.apply) {
      database_.run("UPDATE OR REPLACE records SET collection = ? WHERE collection = ?", {id, id + kStaged});
      database_.run("UPDATE changes SET applied = staged WHERE collection = ?", {id});
    } else {
      database_.run("DELETE FROM records WHERE collection = ?", {id + kStaged});
    }
    database_.run("UPDATE changes SET staged = '' WHERE collection = ?", {id});
  };
  reserve_.lend_to([&] { database_.transaction(write); });
}

void Store::erase_strays() {
  std::error_code ignored;
  std::filesystem::remove(privacy::damaged_file(file_), ignored);
  database_.run(
      "DELETE FROM records WHERE number IN "
      "(SELECT number FROM records WHERE substr(collection, 1, 32) NOT IN (SELECT id FROM collections))");
}

/// A transaction's journal has all the pages that it changes, so a fuller disk calls for smaller ones.
void Store::in_parts(std::span<const std::int64_t> rows, const std::function<void(std::int64_t)>& change) {
  for (std::size_t most = rows.size(); !rows.empty();) {
    const std::span part = rows.first(std::min(most, rows.size()));
    try {
      reserve_.lend_to([&] { database_.transaction([&] { std::ranges::for_each(part, change); }); });
      rows = rows.subspan(part.size());
    } catch (const privacy::NoRoom&) {
      if (part.size() == 1) throw;
      most = part.size() / 2;
    }
  }
}

std::vector<std::int64_t> Store::rows_at(const std::string& place) {
  std::vector<std::int64_t> rows;
  database_.run("SELECT number FROM records WHERE collection = ? ORDER BY number", {place},
                [&](const Row& row) { rows.push_back(row.integer(0)); });
  return rows;
}

void Store::erase_rows(std::span<const std::int64_t> rows) {
  in_parts(rows, [&](std::int64_t row) { database_.run("DELETE FROM records WHERE number = ?", {row}); });
}

void Store::withdraw_rows(const Settings& collection, std::span<const std::int64_t> rows) {
  in_parts(rows, [&](std::int64_t row) {
    Record record;
    select("number = ?", {row}, [&](std::int64_t /*row*/, const Record& found) { record = found; });
    // In this order, what is kept goes in the pages that were freed.
    database_.run("DELETE FROM records WHERE number = ?", {row});
    database_.run(
        "INSERT OR REPLACE INTO records (collection, id, subject, contributor, tag, checksum, padding, "
        "first_component, second_component) VALUES (?, ?, '', '', ?, x'', x'', x'', x'')",
        {collection.id + kWithdrawn, record.id, record.tag});
  });
}

void Store::each_withdrawn(const Settings& collection, const Visitor& visit) {
  select("collection = ?", {collection.id + kWithdrawn}, visit);
}

void Store::forget_withdrawn(const Settings& collection) {
  erase_rows(rows_at(collection.id + kWithdrawn));
}

void Store::damaged(const Settings& collection, const Record& record) const {
  fail(ErrorKind::internal, file_.string(), " has damaged shares of record \"", record.id, "\" of ",
       collection.title(), ". Rebuild them with `tercet cluster recover --party ", party_,
       "`, or remove that record.");
}

HeldRecord Store::read(const Settings& collection, std::int64_t row) {
  std::optional<HeldRecord> found;
  const auto take = [&](const Row& columns) {
    HeldRecord held = {read_record(columns)};
    for (int side = 0; side < 2; ++side) held.components.at(side) = to_words(columns.bytes(5 + side));
    if (const Bytes seal = columns.bytes(7); seal.size() == sizeof(Seal))
      std::ranges::copy(seal, reinterpret_cast<std::byte*>(&held.seal.emplace()));
    if (!std::ranges::equal(columns.bytes(4), checksum(party_, collection, held)))
      damaged(collection, held.record);
    found = std::move(held);
  };
  database_.run(concat("SELECT id, subject, contributor, tag, checksum, first_component, second_component, ",
                       has_seals() ? "seal" : "x''", " FROM records WHERE number = ?"),
                {row}, take);
  if (!found) fail(ErrorKind::internal, file_.string(), " has just lost a record of ", collection.title());
  return std::move(*found);
}

RecordShares Store::read(const Settings& collection, std::span<const std::int64_t> rows, std::size_t words) {
  RecordShares shares;
  for (std::vector<std::uint64_t>& component : shares) component.reserve(rows.size() * words);
  for (const std::int64_t row : rows) {
    const HeldRecord held = read(collection, row);
    for (std::size_t side = 0; side < 2; ++side) {
      const std::vector<std::uint64_t>& component = held.components.at(side);
      if (component.size() != words) damaged(collection, held.record);
      shares.at(side).insert(shares.at(side).end(), component.begin(), component.end());
    }
  }
  return shares;
}

}  // namespace tercet::collection
