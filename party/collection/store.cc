#include "party/collection/store.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "party/wire.h"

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
constexpr const char* kExtension =
    "CREATE TABLE protocols (collection TEXT PRIMARY KEY, protocol TEXT NOT NULL) WITHOUT ROWID";

Record read_record(const Row& row) {
  return {row.text(0), row.text(1), row.text(2), row.text(3)};
}

/// It also ties the shares to their place, so that those of another party or record do not pass.
Digest checksum(std::int64_t party, const Settings& collection, const Record& record, Bytes first,
                Bytes second) {
  return Sha256()
      .add(concat(kRecordScheme, ' ', party, ' ', collection.id, ' '))
      .add(record.mark())
      .add(first)
      .add(second)
      .finish();
}

}  // namespace

std::string Settings::fingerprint() const {
  return concat(name, ' ', id, ' ', model, ' ', card_digest, ' ', std::hexfloat, budget.epsilon, ' ',
                budget.delta, ' ', layout.tokens, ' ', layout.labels, layout.embedding, layout.terms, ' ',
                layout.records_per_subject, protocol_suffix(protocol));
}

Digest Record::mark() const {
  Sha256 hash;
  for (const std::string* field : {&id, &subject, &contributor, &tag}) {
    hash.add(std::to_string(field->size())).add(":").add(*field);
  }
  return hash.finish();
}

Store::Store(const std::filesystem::path& data_folder, int party)
    : file_(data_folder / "collections.sqlite"),
      party_(party),
      database_(file_, kVersion, kSchema, {.page_bytes = kPageBytes, .extension = kExtension}) {}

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
    ensure(row.text(11) == kRecordScheme && row.integer(12) == party_, file_.string(),
           " does not belong here: it has party ", row.integer(12), "'s ", row.text(11), " shares of ",
           found.back().title(), ". Restore this party's own file.");
    found.back().protocol = protocol_of(found.back());
  };
  database_.run(
      "SELECT name, id, model, card_digest, epsilon, delta, tokens, labels, embedding, terms, "
      "records_per_subject, scheme, party FROM collections WHERE ? IN ('', name) ORDER BY name",
      {name}, read);
  return found;
}

Protocol Store::protocol_of(const Settings& collection) {
  std::string name = kMaskedProtocol;
  if (database_.is_extended()) {
    database_.run("SELECT protocol FROM protocols WHERE collection = ?", {collection.id},
                  [&](const Row& row) { name = row.text(0); });
  }
  try {
    return parse_protocol(name);
  } catch (const Error& error) {
    fail(ErrorKind::internal, file_.string(), " gives ", collection.title(), " an ", error.what(),
         ". Upgrade Tercet, or restore the file from a backup.");
  }
}

void Store::erase_settings(const std::string& name) {
  if (database_.is_extended()) {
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
         " has a damaged model card for ", collection.title(), ". Restore the file from a backup.");
  return std::move(*card);
}

std::uint64_t Store::count(const std::string& collection_id) {
  std::uint64_t records = 0;
  database_.run("SELECT count(*) FROM records WHERE collection = ?", {collection_id},
                [&](const Row& row) { records = row.integer(0); });
  return records;
}

void Store::create(const Settings& collection, const std::string& card) {
  database_.transaction([&] {
    const auto& [name, id, model, card_digest, budget, layout, protocol] = collection;
    erase_settings(name);
    if (protocol != Protocol::masked) {
      database_.extend();
      database_.run("INSERT INTO protocols VALUES (?, ?)", {id, protocol_name(protocol)});
    }
    database_.run("INSERT INTO collections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  {name, id, kRecordScheme, party_, model, budget.epsilon, budget.delta,
                   std::int64_t{layout.tokens}, std::int64_t{layout.labels}, std::int64_t{layout.embedding},
                   std::int64_t{layout.terms}, std::int64_t{layout.records_per_subject}, card_digest, card});
  });
}

void Store::erase(const std::string& name) {
  database_.transaction([&] {
    database_.run("DELETE FROM records WHERE collection = (SELECT id FROM collections WHERE name = ?)",
                  {name});
    erase_settings(name);
  });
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
  select("collection = ? AND id = ?", {collection.id, id}, visit);
}

void Store::each_of_subject(const Settings& collection, const std::string& subject, const Visitor& visit) {
  select("collection = ? AND subject = ? ORDER BY id", {collection.id, subject}, visit);
}

void Store::put(const Settings& collection, std::span<const NewRecord> records) {
  if (records.empty()) return;
  database_.transaction([&] {
    for (const auto& [record, components] : records) {
      const Bytes first = std::as_bytes(components[0]);
      const Bytes second = std::as_bytes(components[1]);
      const Digest sum = checksum(party_, collection, record, first, second);
      database_.run(
          "INSERT OR REPLACE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, "
          "zeroblob((SELECT page_size FROM pragma_page_size)), ?, ?)",
          {collection.id, record.id, record.subject, record.contributor, record.tag, Bytes(sum), first,
           second});
    }
  });
}

void Store::erase_rows(std::span<const std::int64_t> rows) {
  if (rows.empty()) return;
  database_.transaction([&] {
    for (const std::int64_t row : rows) database_.run("DELETE FROM records WHERE number = ?", {row});
  });
}

RecordShares Store::read(const Settings& collection, std::span<const std::int64_t> rows, std::size_t words) {
  const std::size_t size = words * sizeof(std::uint64_t);
  RecordShares shares;
  for (std::vector<std::uint64_t>& component : shares) component.resize(rows.size() * words);
  std::size_t done = 0;
  const auto take = [&](const Row& row) {
    const Record record = read_record(row);
    const Bytes first = row.bytes(5);
    const Bytes second = row.bytes(6);
    if (first.size() != size || second.size() != size ||
        !std::ranges::equal(row.bytes(4), checksum(party_, collection, record, first, second))) {
      fail(ErrorKind::internal, file_.string(), " has damaged shares of record \"", record.id, "\" of ",
           collection.title(), ". Remove that record, and add it again.");
    }
    std::memcpy(&shares[0].at(done * words), first.data(), size);
    std::memcpy(&shares[1].at(done * words), second.data(), size);
    ++done;
  };
  for (const std::int64_t row : rows) {
    database_.run(
        "SELECT id, subject, contributor, tag, checksum, first_component, second_component FROM records "
        "WHERE number = ?",
        {row}, take);
  }
  ensure(done == rows.size(), file_.string(), " lost a record of ", collection.title(), " during a release");
  return shares;
}

}  // namespace tercet::collection
