#include "client/local/local_models.h"

#include <algorithm>
#include <set>

#include "client/checkpoint.h"
#include "client/local/local_name.h"
#include "client/notes.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// Parties check their shares as they load them, which a request of one token makes them do.
void try_out(const Cluster& cluster, const RemoteModel& model) {
  const PolicyStatus status = cluster.policy(model.name);
  if (status.policy || is_weaker(model.protocol, status.weakest_protocol)) return;  // They would refuse it.
  if (model.card.decoder) {
    cluster.generate(model, {.shape = {.prompt_tokens = 1, .new_tokens = 1}, .ids = {0}, .draws = {0}},
                     [](std::int32_t) { return true; });
  } else {
    (void)cluster.run(model, model.card.tasks.front(),
                      {.records = 1, .tokens = 1, .ids = {0}, .type_ids = {0}, .lengths = {1}});
  }
}

std::optional<StoredModel> find_stored(const Cluster& cluster, const std::string& name) {
  for (StoredModel& each : cluster.list_models()) {
    if (each.name == name) return std::move(each);
  }
  return std::nullopt;
}

/// Whether `shared` came from a checkpoint that now reads as `card`. A later Tercet can read the same files
/// differently.
bool reads_as(ModelCard shared, const ModelCard& card) {
  shared.plan = card.plan;
  return shared.tokenizer_files == card.tokenizer_files &&
         card_to_json(shared, /*with_tokenizer=*/false) == card_to_json(card, /*with_tokenizer=*/false);
}

/// Why the model must be shared, if it must: empty if it never was. With a `card`, the shares must also be of
/// that reading of their checkpoint.
std::optional<std::string> need_to_share(const Cluster& cluster, const std::string& name, Protocol protocol,
                                         const ModelCard* card = nullptr) {
  const std::optional<StoredModel> stored = find_stored(cluster, name);
  if (!stored) return "";
  if (stored->problem.empty() && std::ranges::count(stored->protocols, protocol) == 0)
    return concat("for ", protocol_name(protocol), " too");
  try {
    const RemoteModel model = cluster.open_model(name, protocol);
    if (card != nullptr && !reads_as(model.card, *card)) return "because its settings have changed";
    try_out(cluster, model);
    return std::nullopt;
  } catch (const Error& error) {
    return concat("because its shares cannot be used: ", error.what());
  }
}

/// For `protocol`, and for all that the parties have the model for. A protocol that is not the default brings
/// along those that use the same shares, so that comparing them does not share the model each time.
void share(Cluster& cluster, const std::string& name, const fs::path& path, Protocol protocol,
           const std::string& need, const Reporter& reporter) {
  if (!need.empty()) reporter.notice("sharing the model again, " + need);
  std::vector<Protocol> protocols = find_stored(cluster, name).value_or(StoredModel()).protocols;
  for (const Protocol each : kProtocols) {
    if (each == protocol ||
        (protocol != Protocol::masked && weight_modulus(each) == weight_modulus(protocol)))
      protocols.push_back(each);
  }
  upload_model(cluster, name, load_with_plan(path, reporter, kind_of_local_name(name)), reporter, protocols);
}

/// Nothing if a party cannot read its collections, which must not keep models from running.
std::optional<std::vector<RemoteCollection>> known_collections(const Cluster& cluster) try {
  return cluster.list_collections();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::refused && error.kind() != ErrorKind::internal) throw;
  return std::nullopt;
}

/// A collection keeps the reading that it was made with.
bool is_kept_as_read_before(const Cluster& cluster, const std::string& name, const ModelCard& card) {
  return std::ranges::any_of(known_collections(cluster).value_or(std::vector<RemoteCollection>()),
                             [&](const RemoteCollection& each) {
                               return each.settings.model == name &&
                                      !reads_as(cluster.open_collection(each.settings.name).card, card);
                             });
}

void retire(Cluster& cluster, const std::string& old_name, const std::string& new_name,
            const Reporter& reporter) {
  const PolicyStatus old = cluster.policy(old_name);
  const bool demands = old.weakest_protocol != Protocol::masked;
  if (demands) cluster.set_weakest_protocol(new_name, old.weakest_protocol);
  if (old.policy) {
    if (!cluster.policy(new_name).policy) {
      const auto& [floor, budget] = *old.policy;
      cluster.set_policy(new_name, Policy{floor, budget.value_or(floor)});
      if (!budget) {
        reporter.notice(
            "this model's policy had no budget, and now has one that pays for a single record. Set "
            "another with `tercet model policy` and --budget-epsilon E.");
      }
    }
    cluster.set_policy(old_name, std::nullopt);
  }
  const auto collections = known_collections(cluster);
  if (!collections) return;
  for (const RemoteCollection& collection : *collections) {
    if (collection.settings.model == old_name) return;
  }
  if (demands) cluster.set_weakest_protocol(old_name, Protocol::masked);
  if (find_stored(cluster, old_name)) cluster.remove_model(old_name);
}

/// It has the digest of a checkpoint, and then the checkpoint's id or path.
fs::path note_file(const Parties& parties, const std::string& name) {
  return parties.folder() / "checkpoints" / name;
}

}  // namespace

std::string share_locally(Cluster& cluster, const fs::path& path, const ModelCard& card, Protocol protocol,
                          WeightKind kind, const fs::path& folder, const Reporter& reporter) {
  LocalName name = local_name(path, kind);
  std::optional<std::string> need = need_to_share(cluster, name.full(), protocol, &card);
  if (need && is_kept_as_read_before(cluster, name.full(), card)) {
    name.content = short_digest(name.content + card_to_json(card));
    need = need_to_share(cluster, name.full(), protocol, &card);
  }
  // A policy outlasts its model, and is in no list. So the name in use is noted before it can have one.
  const fs::path last_name = folder / "names" / name.place;
  const Note noted = read_note(last_name);
  std::set<std::string> earlier(noted.begin(), noted.end());
  for (const StoredModel& stored : cluster.list_models()) {
    if (stored.name.starts_with(name.place)) earlier.insert(stored.name);
  }
  earlier.erase(name.full());
  const auto note = [&](const Note& names) { update_note(last_name, [&](Note& lines) { lines = names; }); };
  if (noted != Note{name.full()}) {
    Note all(earlier.begin(), earlier.end());
    all.push_back(name.full());
    note(all);
  }
  for (const std::string& each : earlier) retire(cluster, each, name.full(), reporter);
  if (noted != Note{name.full()}) note({name.full()});
  if (need) share(cluster, name.full(), path, protocol, *need, reporter);
  return name.full();
}

void remember_checkpoint(const Parties& parties, const std::string& name, const std::string& checkpoint,
                         const Reporter& reporter) {
  update_note(note_file(parties, name), [&](Note& note) {
    if (!note.empty()) return;
    note = {checkpoint_digest(find_checkpoint(checkpoint, reporter)),
            fs::exists(checkpoint) ? fs::absolute(checkpoint).string() : checkpoint};
  });
}

void restore_local_model(Parties& parties, const std::string& name, Protocol protocol,
                         const Reporter& reporter) {
  Cluster& cluster = parties.cluster(reporter);
  const Note note = read_note(note_file(parties, name));
  if (note.size() < 2) return;
  const std::optional<std::string> need = need_to_share(cluster, name, protocol);
  if (!need) return;
  const fs::path path = find_checkpoint(note[1], reporter);
  if (checkpoint_digest(path) != note[0]) {
    fail(ErrorKind::bad_input, "the local parties no longer have this collection's model, and ", note[1],
         " has changed since the collection was made. Put the earlier files back, or make a new collection.");
  }
  share(cluster, name, path, protocol, *need, reporter);
}

}  // namespace tercet
