#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/noised.h"
#include "privacy/database.h"
#include "protocols/protocol.h"

namespace tercet::collection {

/// The name under which records' shares are stored. Party i holds c(i) and c(i+1) of c0 + c1 + c2 mod 2^63.
inline constexpr const char* kRecordScheme = "replicated-z63";

/// What is fixed when a collection is made.
struct Settings {
  std::string name;
  std::string id;
  std::string model;
  std::string card_digest;
  privacy::Promise budget;
  RecordLayout layout;
  Protocol protocol = Protocol::masked;  ///< Nothing is added or released under a weaker one.

  /// All of the above, for the parties to compare.
  [[nodiscard]] std::string fingerprint() const;

  /// What errors call it.
  [[nodiscard]] std::string title() const { return "collection \"" + name + '"'; }
};

/// The ledger's name for a collection. It is stored, so it never changes.
inline std::string account_name(const std::string& collection_id) {
  return "collection " + collection_id;
}

/// What is public about a record.
struct Record {
  std::string id;
  std::string subject;
  std::string contributor;
  std::string tag;  ///< Of the request that made its shares. Shares under different tags do not fit together.

  /// Of all the above. Two parties hold a record alike if this is equal.
  [[nodiscard]] Digest mark() const;
};

struct NewRecord {
  Record record;
  std::array<std::span<const std::uint64_t>, 2> components;
};

/// A party's collections and its shares of their records. Thread-safe, and processes may share it. Whoever
/// changes a collection, or needs it to stay as it is, holds its Turn.
class Store {
 public:
  /// `row` is this party's own number for the record.
  using Visitor = std::function<void(std::int64_t row, const Record& record)>;

  Store(const std::filesystem::path& data_folder, int party);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

  /// The collection of this name, or all for an empty one. Throws for another party's or scheme's.
  [[nodiscard]] std::vector<Settings> find(const std::string& name);

  /// Empty if there is no such collection.
  [[nodiscard]] std::string id_of(const std::string& name);
  [[nodiscard]] std::string card(const Settings& collection);
  [[nodiscard]] std::uint64_t count(const std::string& collection_id);

  /// Replaces any collection of that name.
  void create(const Settings& collection, const std::string& card);
  void erase(const std::string& name);

  /// In order of subject, then of id.
  void each_record(const Settings& collection, const Visitor& visit);
  void each_with_id(const Settings& collection, const std::string& id, const Visitor& visit);
  void each_of_subject(const Settings& collection, const std::string& subject, const Visitor& visit);

  /// All or none. They replace any records of their ids.
  void put(const Settings& collection, std::span<const NewRecord> records);
  void erase_rows(std::span<const std::int64_t> rows);

  /// Throws, naming the record, if one is damaged or has not `words` words.
  [[nodiscard]] RecordShares read(const Settings& collection, std::span<const std::int64_t> rows,
                                  std::size_t words);

 private:
  [[nodiscard]] Protocol protocol_of(const Settings& collection);
  void erase_settings(const std::string& name);
  void select(std::string_view condition, std::initializer_list<privacy::Database::Parameter> parameters,
              const Visitor& visit);

  const std::filesystem::path file_;
  const std::int64_t party_;
  privacy::Database database_;
};

}  // namespace tercet::collection
