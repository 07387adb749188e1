#include "party/access/access.h"

#include <fstream>

#include "party/serve/party_context.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// An empty file. It tells a lost file of grants from the data of a release that had none.
constexpr const char* kStartedFile = "access.started";

/// An entry of the file that replaces a lost or emptied one. A recovery removes it last.
constexpr const char* kLostKey = "~lost";

constexpr int kVersion = 1;
constexpr const char* kSchema = R"(
CREATE TABLE entries (
  thing TEXT PRIMARY KEY,  -- "model NAME" or "collection ID".
  entry BLOB NOT NULL      -- An AccessEntry of access.proto.
) WITHOUT ROWID;
)";

/// A search has no noise, so it is never open by default.
void open_to_everyone(const Thing& thing, v1::AccessEntry& entry) {
  for (const std::string& right : rights_on(thing.kind)) set_grant(entry, "", right, right != kSearchRight);
}

std::string creator_of(const v1::AccessEntry& entry) {
  return entry.creator().empty() ? "an admin" : concat("its creator, \"", entry.creator(), "\", or an admin");
}

/// No thing has such a key.
std::string assignment_key(std::string_view kind, const std::string& name) {
  return concat("creator of ", kind, ' ', name);
}

/// The one client that can have created anything here, or empty. The roles of those that are revoked, or that
/// `client_trust` vouches for, are unknown.
std::string only_owner(const rpc::Trust& trust) {
  if (!trust.client_trust.empty()) return {};
  std::set<std::string> admitted;
  std::set<std::string> owners = trust.roster.revoked.names;
  for (const auto& [fingerprint, client] : trust.roster.clients) {
    admitted.insert(client.name);
    if (client.roles.contains(kOwnerRole) || client.roles.contains(kAdminRole)) owners.insert(client.name);
  }
  for (const auto& [key, name] : trust.roster.revoked.keys) {
    if (!admitted.contains(name)) owners.insert(name);
  }
  return owners.size() == 1 ? *owners.begin() : "";
}

}  // namespace

Access::Access(const std::filesystem::path& data_folder, rpc::Trust trust)
    : Access(data_folder, std::move(trust), fs::exists(data_folder / kStartedFile)) {}

Access::Access(const fs::path& data_folder, rpc::Trust trust, bool has_started)
    : gate_(std::move(trust)),
      file_(file_in(data_folder)),
      database_(
          file_, kVersion,
          has_started ? concat(kSchema, "INSERT INTO entries VALUES ('", kLostKey, "', x'')") : kSchema) {
  // Without it nothing is worse than before, so a full disk does not stop the party.
  const std::ofstream started(data_folder / kStartedFile, std::ios::app);
}

std::string Access::loss() {
  if (!stored(kLostKey)) return {};
  return concat(file_.string(),
                " was lost, and with it the grants. Refill it with `tercet cluster recover`.");
}

bool Access::is_trial() const {
  const std::array<rpc::Endpoint, kParties> parties = gate_.trust()->parties;
  if (parties[0].trust != parties[1].trust || parties[0].trust != parties[2].trust) return false;
  const std::vector<rpc::Identity> trusted = rpc::read_identities(parties[0].trust);
  return trusted.size() == 1 && trusted[0].name.starts_with("Tercet authority ");
}

void Access::assign(const char* kind, const std::string& name, const std::string& client) {
  v1::AccessEntry entry;
  entry.set_creator(client);
  store(assignment_key(kind, name), entry);
}

std::string Access::presumed_creator(const Thing& thing) {
  if (const auto assigned = stored(assignment_key(thing.kind, thing.name))) return assigned->creator();
  // `cluster init` names each client after its role.
  return is_trial() ? kOwnerRole : only_owner(*gate_.trust());
}

v1::AccessEntry Access::find(const Thing& thing) {
  if (std::optional<v1::AccessEntry> entry = stored(thing.key())) return std::move(*entry);
  v1::AccessEntry entry;
  entry.set_creator(thing.creator);
  if (stored(kLostKey)) return entry;
  entry.set_unclaimed(thing.creator.empty());
  open_to_everyone(thing, entry);
  return entry;
}

bool Access::manages(const rpc::ServerCall& call, const Thing& thing) {
  if (has_role(call, kAdminRole)) return true;
  if (!has_role(call, kOwnerRole)) return false;
  const v1::AccessEntry entry = find(thing);
  return (entry.unclaimed() ? presumed_creator(thing) : entry.creator()) == client_of(call);
}

bool Access::allows(const std::string& client, const Thing& thing, const char* right) {
  const v1::AccessEntry entry = find(thing);
  return entry.creator() == client || has_grant(entry, client, right) || has_grant(entry, "", right);
}

void Access::require_manager(const rpc::ServerCall& call, const Thing& thing, std::string_view action) {
  if (manages(call, thing)) return;
  const v1::AccessEntry entry = find(thing);
  const std::string cure = entry.unclaimed()
                               ? concat(
                                     " It was stored without a creator. If it is yours, ask each operator "
                                     "for `tercet operator assign DIR --",
                                     thing.kind, "s ", thing.name, " --to ", client_of(call), "`.")
                               : "";
  fail(ErrorKind::refused, '"', client_of(call), "\" may not ", action, ' ', thing.title(), ". Only ",
       creator_of(entry), " may.", cure);
}

void Access::require(const rpc::ServerCall& call, const Thing& thing, const char* right) {
  if (has_role(call, kAdminRole) || allows(client_of(call), thing, right)) return;
  fail(ErrorKind::refused, '"', client_of(call), "\" has no grant \"", right, "\" on ", thing.title(),
       ". Ask ", creator_of(find(thing)), " for `tercet ", thing.kind, " grant ", thing.name, " --to ",
       client_of(call), rights_on(thing.kind).size() > 1 ? concat(" --may ", right) : "", "`.");
}

void Access::claim(const rpc::ServerCall& call, const Thing& thing, std::string_view action, bool is_new,
                   const Change& change) {
  update(thing, [&](v1::AccessEntry& entry) {
    if (is_new && !stored(thing.key())) {
      entry.Clear();
      entry.set_creator(client_of(call));
      if (is_trial()) open_to_everyone(thing, entry);
    } else {
      require_manager(call, thing, action);
    }
    if (entry.unclaimed() && !has_role(call, kAdminRole)) {
      entry.set_unclaimed(false);
      entry.set_creator(client_of(call));
    }
    entry.clear_provisional();
    if (change) change(entry);
  });
}

void Access::erase_provisional(const Thing& thing, const std::function<bool()>& is_void) {
  if (!find(thing).provisional()) return;
  database_.transaction([&] {
    if (find(thing).provisional() && is_void()) erase(thing);
  });
}

void Access::update(const Thing& thing, const Change& change) {
  database_.transaction([&] {
    v1::AccessEntry entry = find(thing);
    const std::string before = entry.SerializeAsString();
    change(entry);
    if (entry.SerializeAsString() != before || !stored(thing.key())) store(thing.key(), entry);
  });
}

std::set<std::string> Access::keys() {
  std::set<std::string> all;
  database_.run("SELECT thing FROM entries", {},
                [&](const privacy::Database::Row& row) { all.insert(row.text(0)); });
  return all;
}

std::optional<v1::AccessEntry> Access::stored(const std::string& key) {
  std::optional<v1::AccessEntry> entry;
  database_.run("SELECT entry FROM entries WHERE thing = ?", {key}, [&](const privacy::Database::Row& row) {
    const std::span<const std::byte> bytes = row.bytes(0);
    if (entry.emplace().ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return;
    fail(ErrorKind::internal, file_.string(), " has a damaged entry for ", key, ". ", privacy::kDamageCure);
  });
  return entry;
}

void Access::store(const std::string& key, const std::optional<v1::AccessEntry>& entry) {
  if (!entry) {
    database_.run("DELETE FROM entries WHERE thing = ?", {key});
    return;
  }
  const std::string bytes = entry->SerializeAsString();
  database_.run("INSERT OR REPLACE INTO entries VALUES (?, ?)", {key, std::as_bytes(std::span(bytes))});
}

}  // namespace tercet
