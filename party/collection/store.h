#pragma once

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "party/collection/record.h"
#include "party/collection/reserve.h"
#include "party/store/settlement.h"
#include "privacy/ledger/database.h"

namespace tercet::collection {

/// A party's collections and its shares of their records. Thread-safe, and processes may share it. Whoever
/// changes a collection, or needs it to stay as it is, holds its CollectionLock.
class Store {
 public:
  /// `row` is this party's own number for the record.
  using Visitor = std::function<void(std::int64_t row, const Record& record)>;

  /// A damaged file opens, so that the party can still run models. Every use of it throws `refused`.
  Store(const std::filesystem::path& data_folder, int party);

  /// Empty unless the file is known to be damaged.
  [[nodiscard]] std::string damage() { return database_.damage(); }

  /// For a recovery: if the file is damaged, sets it aside until erase_strays() and starts an empty one.
  void replace_if_damaged();

  /// For whatever else must be written before a collection can be erased.
  [[nodiscard]] Reserve& reserve() { return reserve_; }

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

  /// Calls `body`, whose many small reads then lock the file only once. It must not write, or wait for a
  /// peer.
  void reading(const std::function<void()>& body) { database_.reading(body); }

  /// The collection of this name, or all for an empty one. Throws for another party's or scheme's.
  [[nodiscard]] std::vector<Settings> find(const std::string& name);

  /// Empty if there is no such collection.
  [[nodiscard]] std::string id_of(const std::string& name);
  [[nodiscard]] std::string card(const Settings& collection);
  [[nodiscard]] std::uint64_t count(const std::string& collection_id);

  /// Unlike count(), it reads no records while the whole file has fewer than `most`.
  [[nodiscard]] bool has_at_most(const Settings& collection, std::uint64_t most);

  /// Equal at parties that have made the same changes, and empty while one is not settled.
  [[nodiscard]] std::string revision(const Settings& collection);

  /// How many records this party lacked when the three last compared theirs. It is not kept on the disk.
  [[nodiscard]] std::uint64_t missing(const Settings& collection);
  void set_missing(const Settings& collection, std::uint64_t records);

  /// Replaces any collection of that name.
  void create(const Settings& collection, const std::string& card);
  void erase(const std::string& name);

  /// In order of subject, then of id.
  void each_record(const Settings& collection, const Visitor& visit);
  void each_of_subject(const Settings& collection, const std::string& subject, const Visitor& visit);

  /// Whatever their content, if the id is a keyed one.
  void each_with_id(const Settings& collection, const std::string& id, const Visitor& visit);

  /// In order: up to `most` of a contributor's ids that come after this one.
  [[nodiscard]] std::vector<std::string> ids_of(const Settings& collection, const std::string& contributor,
                                                bool with_keyed, const std::string& after, std::size_t most);
  [[nodiscard]] bool others_have_clear_ids(const Settings& collection, const std::string& contributor);

  /// In order of id: up to `most` of those whose ids come after this one.
  void each_after(const Settings& collection, const std::string& id, std::size_t most, const Visitor& visit);

  /// Of the first components of the records with other ids than this.
  [[nodiscard]] std::uint64_t bytes_except(const Settings& collection, const std::string& id);

  /// All or none. They replace any records of their ids.
  void put(const Settings& collection, std::span<const HeldRecord> records);

  /// In as many transactions as the room on the disk calls for.
  void erase_rows(std::span<const std::int64_t> rows);

  /// The same, but it keeps the id and the tag of each until forget_withdrawn().
  void withdraw_rows(const Settings& collection, std::span<const std::int64_t> rows);
  void each_withdrawn(const Settings& collection, const Visitor& visit);
  void forget_withdrawn(const Settings& collection);

  /// Erases what a recovery has left: a damaged file, and the records of collections that no longer exist.
  void erase_strays();

  /// Sets records aside under the id `change`, until carry_out() puts or drops them. Each of a collection's
  /// shelves has one staged change at most.
  void stage(const Settings& collection, const std::string& change, std::span<const HeldRecord> records);
  [[nodiscard]] Standing standing(const Settings& collection);
  void carry_out(const Settings& collection, const Verdict& verdict);

  /// Throws, naming the record, if it is damaged.
  [[nodiscard]] HeldRecord read(const Settings& collection, std::int64_t row);

  /// Throws, naming the record, if one is damaged or has not `words` words.
  [[nodiscard]] RecordShares read(const Settings& collection, std::span<const std::int64_t> rows,
                                  std::size_t words);

 private:
  [[nodiscard]] Protocol protocol_of(const Settings& collection);
  void read_searcher(Settings& collection);
  void insert(const Settings& collection, const std::string& place, std::span<const HeldRecord> records);
  [[noreturn]] void damaged(const Settings& collection, const Record& record) const;
  void in_parts(std::span<const std::int64_t> rows, const std::function<void(std::int64_t)>& change);
  [[nodiscard]] std::vector<std::int64_t> rows_at(const std::string& place);
  void shrink();
  void erase_settings(const std::string& name);
  void select(std::string_view condition, std::initializer_list<privacy::Database::Parameter> parameters,
              const Visitor& visit);

  const std::filesystem::path file_;
  const std::int64_t party_;
  privacy::Database database_;
  Reserve reserve_;

  std::mutex missing_mutex_;
  std::map<std::string, std::uint64_t> missing_;  ///< By collection's id.
};

}  // namespace tercet::collection
