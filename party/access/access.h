#pragma once

#include <optional>
#include <set>

#include "api/access_wire.h"
#include "net/rpc/server.h"
#include "net/rpc/trust.h"
#include "privacy/ledger/database.h"

namespace tercet {

/// Something that has a creator and grants.
struct Thing {
  const char* kind;
  std::string name;
  std::string id;         ///< What its entry is kept under.
  std::string creator{};  ///< As far as it is known without an entry.

  /// A model and its policy are one thing, since both belong to a name.
  static Thing model(const std::string& name) { return {kModelKind, name, name}; }
  static Thing collection(const std::string& name, const std::string& id, const std::string& creator = {}) {
    return {kCollectionKind, name, id, creator};
  }

  [[nodiscard]] std::string key() const { return std::string(kind) + ' ' + id; }
  [[nodiscard]] std::string title() const { return std::string(kind) + " \"" + name + '"'; }
};

/// Who created each thing, and who else may use it. Each party enforces its own copy, so one honest party is
/// enough. Thread-safe. Every look reads the file, and throws if it cannot.
///
/// A thing without an entry was stored before there were any, and keeps the users that it had. After the
/// file has been lost, such a thing is for admins alone.
class Access {
 public:
  using Change = std::function<void(v1::AccessEntry&)>;

  Access(const std::filesystem::path& data_folder, rpc::Trust trust);

  static std::filesystem::path file_in(const std::filesystem::path& data_folder) {
    return data_folder / "access.sqlite";
  }

  void set_trust(rpc::Trust trust) { gate_.update(std::move(trust)); }

  /// `cluster init` and `--local` make one authority, which alone vouches for all three parties.
  [[nodiscard]] bool is_trial() const;

  /// The operator's word on who created the thing of this kind and name, which counts while it is unclaimed.
  void assign(const char* kind, const std::string& name, const std::string& client);

  /// Empty unless the file has been lost, and not yet recovered.
  [[nodiscard]] std::string loss();

  [[nodiscard]] v1::AccessEntry find(const Thing& thing);

  /// Whether the caller may change it: as its creator, as an admin, or as its presumed_creator().
  [[nodiscard]] bool manages(const rpc::ServerCall& call, const Thing& thing);
  [[nodiscard]] bool allows(const std::string& client, const Thing& thing, const char* right);

  /// These throw `refused`, with the cure. The thing's title follows the `action`.
  void require_manager(const rpc::ServerCall& call, const Thing& thing, std::string_view action);
  void require(const rpc::ServerCall& call, const Thing& thing, const char* right);

  /// require_manager() and `change`, as one step that makes the caller the creator of a thing that has none.
  /// One that `is_new` is anyone's to take, and starts without grants, or open in a trial cluster.
  void claim(const rpc::ServerCall& call, const Thing& thing, std::string_view action, bool is_new,
             const Change& change = {});

  /// For the party's own changes.
  void update(const Thing& thing, const Change& change);
  void erase(const Thing& thing) { store(thing.key(), std::nullopt); }

  /// Erases a provisional entry if `is_void`. Nobody claims the thing meanwhile.
  void erase_provisional(const Thing& thing, const std::function<bool()>& is_void);

  /// The entries as they are stored, for a recovery.
  [[nodiscard]] std::set<std::string> keys();
  [[nodiscard]] std::optional<v1::AccessEntry> stored(const std::string& key);
  void store(const std::string& key, const std::optional<v1::AccessEntry>& entry);

 private:
  Access(const std::filesystem::path& data_folder, rpc::Trust trust, bool has_started);

  /// Of an unclaimed thing. Empty if there is no telling.
  [[nodiscard]] std::string presumed_creator(const Thing& thing);

  rpc::Gate gate_;
  const std::filesystem::path file_;
  privacy::Database database_;
};

}  // namespace tercet
