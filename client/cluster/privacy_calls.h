#pragma once

// What a client says to three parties about noised results, policies and collections. Cluster has the calls.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/secret.h"
#include "net/peers.h"
#include "privacy/ledger/ledger.h"
#include "protocols/protocol.h"
#include "runtime/collect/noised.h"

namespace tercet {

/// What a model's owner demands of every request. It belongs to the model's name, so it can be set before the
/// model is shared, and outlasts sharing it again. Under it, whatever has no noise is refused.
struct Policy {
  privacy::Promise floor;                  ///< No record's result may have less noise than this needs.
  std::optional<privacy::Promise> budget;  ///< For all the records of each client together.

  bool operator==(const Policy&) const = default;
};

struct PolicyStatus {
  std::optional<Policy> policy;
  privacy::Spending spending;  ///< The caller's.
  Protocol weakest_protocol = Protocol::masked;
};

struct NoisedResult {
  privacy::Answer answer;
  std::uint64_t records = 0;
  bool repeated = false;       ///< It is the stored answer of an earlier call with this request id.
  privacy::Spending spending;  ///< Of the collection or the caller, with this result.
  Traffic traffic;
};

struct CollectionSettings {
  std::string name;
  std::string model;        ///< The name that it was shared under.
  privacy::Promise budget;  ///< For its lifetime.
  RecordLayout layout;
  Protocol protocol = Protocol::masked;  ///< Nothing is added or released under a weaker one.
};

struct RemoteCollection {
  CollectionSettings settings;
  std::string id;              ///< Random. A collection made again under the same name has another.
  ModelCard card;              ///< Empty in a list.
  std::uint64_t records = 0;   ///< The fewest that any party holds; under aby3, the middle count.
  privacy::Spending spending;  ///< The most that any party has recorded; under aby3, the middle.
  std::string problem;         ///< In a list: set when a party lacks it or holds another of that name.
  Protocol protocol = Protocol::masked;  ///< To add and release under: at first, its own.
  std::string searcher{};                ///< Who created it, if it is searchable.
};

/// What a caller needs to name its records in a collection. See RecordNames.
struct IdKeys {
  std::optional<Key> own;
  std::vector<Key> others;          ///< Every other contributor's, if the caller may search the collection.
  std::set<std::string> clear_ids;  ///< Those of the caller's ids that are stored without a key.
  std::set<std::string> keyed_ids;  ///< The rest of them, as they are stored, if they were asked for.
  bool others_have_clear_ids = false;  ///< Only an owner is told.
  bool anyone_has_one = false;
};

/// The parties see the id, and a keyed hash of the subject.
struct RecordName {
  std::string id;
  std::string subject;  ///< Empty just where the collection has no cap for subjects.
};

enum class Added {
  added,
  present,       ///< The caller had added this record.
  taken,         ///< Another contributor's record has this id.
  subject_full,  ///< The caller has as many records of its subject as the collection allows.
  conflict,      ///< The caller had added other content under this id, or some that cannot be compared.
};

struct AddResult {
  std::vector<Added> records;
  Traffic traffic;
};

struct SearchResult {
  std::vector<std::pair<std::string, double>> matches;  ///< Ids and cosines, best first.
  std::uint64_t records = 0;
  Traffic traffic;
};

}  // namespace tercet
