// Store's records: listing, writing, erasing and reading them.

#include <algorithm>
#include <cstring>

#include "api/privacy_wire.h"
#include "core/error.h"
#include "party/collection/schema.h"
#include "party/collection/store.h"

namespace tercet::collection {
namespace {

using Row = privacy::Database::Row;
using Bytes = std::span<const std::byte>;
using Words = std::span<const std::uint64_t>;

/// Clear ids from parameter 2 on. They lie on both sides of the keyed ones, which these ranges let SQLite
/// skip.
constexpr std::array kClearIds = {"id >= ?2 AND id < 'keyed:'", "id >= max(?2, 'keyed;')"};
static_assert(kKeyedPrefix == "keyed:");

/// Moves the records at place 2 to place 1. Those that it has already are overwritten where they lie, since
/// deleting a row would rewrite its neighbours too, and scatter the free pages.
constexpr std::array kApplying = {
    "UPDATE records SET (subject, contributor, tag, checksum, padding, first_component, second_component, "
    "seal) = (SELECT subject, contributor, tag, checksum, padding, first_component, second_component, seal "
    "FROM records AS staged WHERE staged.collection = ?2 AND staged.id = records.id) "
    "WHERE collection = ?1 AND id IN (SELECT id FROM records WHERE collection = ?2)",
    "DELETE FROM records WHERE collection = ?2 AND EXISTS "
    "(SELECT 1 FROM records AS applied WHERE applied.collection = ?1 AND applied.id = records.id)",
    "UPDATE records SET collection = ?1 WHERE collection = ?2"};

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
Digest checksum(std::int64_t party, const Settings& collection, const Record& record,
                const std::array<Words, 2>& components, const std::optional<Seal>& seal) {
  return Sha256()
      .add(std::string(kRecordScheme) + ' ' + std::to_string(party) + ' ' + collection.id + ' ')
      .add(record.mark())
      .add(std::as_bytes(components[0]))
      .add(std::as_bytes(components[1]))
      .add(bytes_of(seal))
      .finish();
}

/// Empty unless the bytes are just those of a value.
template <class Value>
std::optional<Value> value_of(Bytes bytes) {
  if (bytes.size() != sizeof(Value)) return std::nullopt;
  Value value{};
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

/// A row as it was read, but for its shares.
struct Unchecked {
  Record record;
  std::optional<Digest> sum;
  std::optional<Seal> seal;
  std::array<std::size_t, 2> words{};

  [[nodiscard]] bool fits(std::int64_t party, const Settings& collection,
                          const std::array<Words, 2>& components) const {
    return sum == checksum(party, collection, record, components, seal);
  }
};

/// Appends the rows' components to `shares`. It is one statement, because each locks the file anew.
std::vector<Unchecked> read_rows(privacy::Database& database, const std::filesystem::path& file,
                                 const Settings& collection, std::span<const std::int64_t> rows,
                                 RecordShares& shares) {
  std::string list;
  for (const std::int64_t row : rows) list.append(list.empty() ? "" : ",").append(std::to_string(row));
  std::vector<Unchecked> found;
  found.reserve(rows.size());
  const auto take = [&](const Row& columns) {
    Unchecked each = {read_record(columns), value_of<Digest>(columns.bytes(4)),
                      value_of<Seal>(columns.bytes(7))};
    for (int side = 0; side < 2; ++side) {
      const std::vector<std::uint64_t> words = to_words(columns.bytes(5 + side));
      shares.at(side).insert(shares.at(side).end(), words.begin(), words.end());
      each.words.at(side) = words.size();
    }
    if (columns.integer(8) == std::ssize(found)) found.push_back(std::move(each));
  };
  database.run(
      "SELECT records.id, subject, contributor, tag, checksum, first_component, second_component, seal, "
      "list.key FROM json_each(?) AS list CROSS JOIN records ON number = list.value",
      {'[' + list + ']'}, take);
  if (found.size() != rows.size())
    fail(ErrorKind::internal, file.string(), " has just lost a record of ", collection.title());
  return found;
}

}  // namespace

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

std::vector<std::string> Store::ids_of(const Settings& collection, const std::string& contributor,
                                       bool with_keyed, const std::string& after, std::size_t most) {
  std::vector<std::string> ids;
  const auto list = [&](const char* range) {
    select(concat("collection = ?1 AND ", range, " AND id != ?2 AND contributor = ?3 ORDER BY id LIMIT ?4"),
           {collection.id, after, contributor, static_cast<std::int64_t>(most - ids.size())},
           [&](std::int64_t /*row*/, const Record& record) { ids.push_back(record.id); });
  };
  if (with_keyed) {
    list("id >= ?2");
  } else {
    std::ranges::for_each(kClearIds, list);
  }
  return ids;
}

bool Store::others_have_clear_ids(const Settings& collection, const std::string& contributor) {
  bool found = false;
  for (const char* range : kClearIds) {
    select(concat("collection = ?1 AND ", range, " AND contributor != ?3 LIMIT 1"),
           {collection.id, "", contributor},
           [&](std::int64_t /*row*/, const Record& /*record*/) { found = true; });
  }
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
  std::int64_t page_bytes = 0;
  database_.run("PRAGMA page_size", {}, [&](const Row& row) { page_bytes = row.integer(0); });
  for (const auto& [record, components, seal] : records) {
    const Digest sum = checksum(party_, collection, record, {components[0], components[1]}, seal);
    database_.run(
        "INSERT OR REPLACE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, zeroblob(?), ?, ?, ?)",
        {place, record.id, record.subject, record.contributor, record.tag, Bytes(sum), page_bytes,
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
      for (const char* statement : kApplying) database_.run(statement, {id, id + kStaged});
      database_.run("UPDATE changes SET applied = staged WHERE collection = ?", {id});
    } else {
      database_.run("DELETE FROM records WHERE collection = ?", {id + kStaged});
    }
    database_.run("UPDATE changes SET staged = '' WHERE collection = ?", {id});
  };
  reserve_.lend_to([&] { database_.transaction(write); });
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
  RecordShares shares;
  Unchecked found = std::move(read_rows(database_, file_, collection, std::span(&row, 1), shares).front());
  if (!found.fits(party_, collection, {shares[0], shares[1]})) damaged(collection, found.record);
  return {std::move(found.record), std::move(shares), found.seal};
}

RecordShares Store::read(const Settings& collection, std::span<const std::int64_t> rows, std::size_t words) {
  RecordShares shares;
  for (std::vector<std::uint64_t>& component : shares) component.reserve(rows.size() * words);
  std::size_t first = 0;
  const auto part = [&](std::size_t side) { return Words(shares.at(side)).subspan(first, words); };
  // The file is free for another thread while these are checked.
  for (const Unchecked& each : read_rows(database_, file_, collection, rows, shares)) {
    if (each.words != std::array{words, words} || !each.fits(party_, collection, {part(0), part(1)}))
      damaged(collection, each.record);
    first += words;
  }
  return shares;
}

}  // namespace tercet::collection
