#pragma once

// What a party holds of a collection.

#include <optional>

#include "api/seal.h"
#include "protocols/protocol.h"
#include "runtime/collect/noised.h"

namespace tercet::v1 {
class CollectionEntry;
}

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
  std::string searcher{};                ///< Who created it, if it is searchable.

  /// All of the above, for the parties to compare.
  [[nodiscard]] std::string fingerprint() const;

  /// Its stored answers, which are kept as the records of a collection with no name of its own.
  [[nodiscard]] Settings answers() const;

  /// Its contributors' keys for ids, which are kept in the same way, under the contributors' names.
  [[nodiscard]] Settings id_keys() const;

  /// Itself and those two.
  [[nodiscard]] std::array<Settings, 3> shelves() const { return {*this, answers(), id_keys()}; }

  /// What errors call it.
  [[nodiscard]] std::string title() const { return "collection \"" + name + '"'; }
};

void write_settings(const Settings& collection, v1::CollectionEntry& entry);
Settings read_settings(const v1::CollectionEntry& entry);

/// The ledger's name for a collection. It is stored, so it never changes.
inline std::string account_name(const std::string& collection_id) {
  return "collection " + collection_id;
}

/// The subject of the record of Settings::id_keys() that is the key for subjects. The others have none.
inline constexpr const char* kSubjectKey = "subjects";

/// What is public about a record.
struct Record {
  std::string id;
  std::string subject;
  std::string contributor;
  std::string tag;  ///< Of the request that made its shares. Shares under different tags do not fit together.

  /// Of all the above. Two parties hold a record alike if this is equal.
  [[nodiscard]] Digest mark() const;
};

/// A record with this party's share of it.
struct HeldRecord {
  Record record;
  RecordShares components;
  std::optional<Seal> seal{};

  /// What its seal commits to.
  [[nodiscard]] ShareDigests digests(const Settings& collection) const;
};

}  // namespace tercet::collection
