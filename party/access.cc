#include "party/access.h"

#include "net/rpc/mesh.h"
#include "party/host.h"

namespace tercet {
namespace {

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

}  // namespace

Access::Access(const std::filesystem::path& data_folder, const rpc::Mesh& mesh)
    : mesh_(mesh), file_(data_folder / "access.sqlite"), database_(file_, kVersion, kSchema) {}

/// `cluster init` and `--local` make one authority, which alone vouches for all three parties.
bool Access::is_trial() const {
  const std::string trust = mesh_.endpoint(0).trust;
  if (trust != mesh_.endpoint(1).trust || trust != mesh_.endpoint(2).trust) return false;
  const std::vector<rpc::Identity> trusted = rpc::read_identities(trust);
  return trusted.size() == 1 && trusted[0].name.starts_with("Tercet authority ");
}

v1::AccessEntry Access::find(const Thing& thing) {
  if (std::optional<v1::AccessEntry> entry = stored(thing.key())) return std::move(*entry);
  v1::AccessEntry entry;
  entry.set_creator(thing.creator);
  entry.set_unclaimed(thing.creator.empty());
  open_to_everyone(thing, entry);
  return entry;
}

bool Access::manages(const rpc::ServerCall& call, const Thing& thing) {
  if (has_role(call, kAdminRole)) return true;
  if (!has_role(call, kOwnerRole)) return false;
  const v1::AccessEntry entry = find(thing);
  return entry.unclaimed() || entry.creator() == client_of(call);
}

bool Access::allows(const std::string& client, const Thing& thing, const char* right) {
  const v1::AccessEntry entry = find(thing);
  return entry.creator() == client || has_grant(entry, client, right) || has_grant(entry, "", right);
}

void Access::require_manager(const rpc::ServerCall& call, const Thing& thing, std::string_view action) {
  if (manages(call, thing)) return;
  fail(ErrorKind::refused, '"', client_of(call), "\" may not ", action, ' ', thing.title(), ". Only ",
       creator_of(find(thing)), " may.");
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
    require_manager(call, thing, action);
    if (is_new && !stored(thing.key())) {
      entry.Clear();
      entry.set_creator(client_of(call));
      if (is_trial()) open_to_everyone(thing, entry);
    } else if (entry.unclaimed() && !has_role(call, kAdminRole)) {
      entry.set_unclaimed(false);
      entry.set_creator(client_of(call));
    }
    if (change) change(entry);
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
