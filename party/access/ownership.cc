#include "party/access/ownership.h"

#include <algorithm>

#include "api/readings_wire.h"
#include "party/store/same_model.h"

namespace tercet {
namespace {

/// A collection from before models had identities knows its own only by the card.
bool is_model_of(const v1::AccessEntry& entry, const collection::Settings& collection,
                 const v1::ModelHeader& model) {
  if (model.name() != collection.model) return false;
  return entry.model_identity().empty() ? model.card_digest() == collection.card_digest
                                        : model_identity(model) == entry.model_identity();
}

/// Whether someone other than the model's present creator made the collection.
bool is_borrowed(const PartyContext& context, const v1::AccessEntry& collection, const std::string& model) {
  const v1::AccessEntry entry = context.access.find(Thing::model(model));
  return !collection.borrower().empty() && !entry.unclaimed() && entry.creator() != collection.borrower();
}

/// A collection's hold on a model ends with its maker's grant.
bool has_lost_grant(const PartyContext& context, const v1::AccessEntry& collection,
                    const std::string& model) {
  return is_borrowed(context, collection, model) &&
         !context.access.allows(collection.borrower(), Thing::model(model), kRunRight);
}

void pin(const PartyContext& context, const collection::Settings& collection, const v1::ModelHeader& model) {
  context.access.update(thing_of(collection), [&](v1::AccessEntry& entry) {
    if (entry.model_identity().empty() && is_model_of(entry, collection, model))
      entry.set_model_identity(model_identity(model));
  });
}

/// An upload is given its name before its file is in place, and may have been cut off in between.
void free_if_abandoned(const PartyContext& context, const std::string& model) {
  context.access.erase_provisional(Thing::model(model), [&] {
    return !context.catalogue.is_changing(model) && !is_name_used(context, model);
  });
}

}  // namespace

std::shared_ptr<const ShareFile> find_readable(Store& store, const std::string& name) try {
  return store.find(name);
} catch (const Error&) {
  return nullptr;
}

bool is_name_used(const PartyContext& context, const std::string& model) {
  return context.catalogue.names().contains(model) || context.policies.models().contains(model);
}

void require_name(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
                  std::string_view action) {
  free_if_abandoned(context, model);
  const Thing thing = Thing::model(model);
  if (is_name_used(context, model) || context.access.stored(thing.key()))
    context.access.require_manager(call, thing, action);
}

void claim_name(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
                std::string_view action, const Access::Change& change) {
  free_if_abandoned(context, model);
  context.access.claim(call, Thing::model(model), action, !is_name_used(context, model), change);
}

void release_name(const PartyContext& context, const rpc::ServerCall& call, const std::string& model) {
  // An upload has its entry before its file, and so has a policy. That entry may be someone else's.
  const Thing thing = Thing::model(model);
  if (!context.access.stored(thing.key()) || !context.access.manages(call, thing)) return;
  if (!context.catalogue.is_changing(model) && !is_name_used(context, model)) context.access.erase(thing);
}

void require_run(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
                 std::uint32_t metering) {
  check_model_name(model);
  context.access.require(call, Thing::model(model), kRunRight);
  if (read_metering(metering) != Metering::trace) return;
  // Kernels are not constant-time, so only the owner of the weights may see how long each one took.
  require_role(call, std::array{kOwnerRole}, "trace a request");
  context.access.require_manager(call, Thing::model(model), "trace a request to");
}

bool may_see(const PartyContext& context, const rpc::ServerCall& call, const Thing& thing) {
  return context.access.manages(call, thing) ||
         std::ranges::any_of(rights_on(thing.kind), [&](const std::string& right) {
           return context.access.allows(client_of(call), thing, right.c_str());
         });
}

bool may_see(const PartyContext& context, const rpc::ServerCall& call, collection::Store& store,
             const collection::Settings& collection) {
  if (may_see(context, call, thing_of(collection))) return true;
  // A contributor whose grant is gone can still withdraw its records.
  bool has_key = false;
  store.each_with_id(collection.id_keys(), client_of(call), [&](auto&&...) { has_key = true; });
  return has_key || !store.ids_of(collection, client_of(call), /*with_keyed=*/false, "", 1).empty();
}

void refuse_sight(const rpc::ServerCall& call, const Thing& thing) {
  fail(ErrorKind::refused, '"', client_of(call), "\" has no grant on ", thing.title(),
       ". Ask its creator, or an admin, for `tercet ", thing.kind, " grant ", thing.name, " --to ",
       client_of(call), rights_on(thing.kind).size() > 1 ? " --may RIGHT`." : "`.");
}

Thing thing_of(const collection::Settings& collection) {
  return Thing::collection(collection.name, collection.id, collection.searcher);
}

std::optional<Thing> find_collection(collection::Store& store, const std::string& name) {
  const std::string id = store.id_of(name);
  if (id.empty()) return std::nullopt;
  try {
    for (const collection::Settings& each : store.find(name)) return thing_of(each);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::unavailable) throw;
  }
  return Thing::collection(name, id);
}

void allow_collecting(const PartyContext& context, const rpc::ServerCall& call, const std::string& model) {
  context.access.require(call, Thing::model(model), kRunRight);
  if (context.catalogue.is_changing(model)) {
    fail(ErrorKind::refused, "model \"", model,
         "\" is being shared or refreshed right now. Try again when that is done.");
  }
  // A collection has a budget of its own, so it would be a way round the policy.
  if (context.policies.find(model))
    context.access.require_manager(call, Thing::model(model), "make a collection under the policy of");
}

void allow_erasing(const PartyContext& context, const rpc::ServerCall& call, JointCall& joint,
                   collection::Store& store, const std::string& name) {
  if (const std::optional<Thing> held = find_collection(store, name))
    context.access.require_manager(call, *held, "delete");
  joint.confirm("may erase " + name);
}

void record_collection(const PartyContext& context, const rpc::ServerCall& call,
                       const collection::Settings& collection, const v1::ModelHeader& model) {
  context.access.claim(call, thing_of(collection), "create", true, [&](v1::AccessEntry& entry) {
    entry.set_model_identity(model_identity(model));
    if (!has_role(call, kAdminRole)) entry.set_borrower(client_of(call));
  });
}

void pin_stored_collections(const PartyContext& context, collection::Store& store) try {
  for (const collection::Settings& collection : store.find("")) {
    if (!context.access.find(thing_of(collection)).model_identity().empty()) continue;
    context.catalogue.rewrite(collection.model, [&](Store& models) -> std::unique_ptr<ShareDraft> {
      const std::shared_ptr<const ShareFile> file = find_readable(models, collection.model);
      if (file && !models.unsettled().contains(collection.model)) pin(context, collection, file->header());
      models.close(collection.model);
      return nullptr;
    });
  }
} catch (const Error& error) {
  context.log(LogLevel::warning, concat("could not tie every collection to its model: ", error.what()));
}

void pin_by_card(const PartyContext& context, const collection::Settings& collection, const std::string& card,
                 const v1::ModelEntry& model) {
  if (!is_same_card(card_from_json(card), card_from_json(model.card()), false)) return;
  context.access.update(thing_of(collection), [&](v1::AccessEntry& entry) {
    if (entry.model_identity().empty()) entry.set_model_identity(model_identity(model.header()));
  });
}

void require_model_of(const PartyContext& context, const collection::Settings& collection,
                      const v1::ModelHeader& model) {
  const v1::AccessEntry entry = context.access.find(thing_of(collection));
  if (!is_model_of(entry, collection, model)) {
    fail(ErrorKind::refused, "model \"", model.name(), "\" is no longer the one that ", collection.title(),
         " was made with. Restore that model from a backup, or make a new collection.");
  }
  if (has_lost_grant(context, entry, model.name()) ||
      (is_borrowed(context, entry, model.name()) && context.policies.find(model.name()))) {
    fail(ErrorKind::refused, collection.title(), " was made by \"", entry.borrower(),
         "\", who may no longer run model \"", model.name(),
         "\" freely. Ask the model's creator for a grant, or to lift its policy.");
  }
  if (entry.model_identity().empty()) pin(context, collection, model);
}

std::vector<collection::Settings> users_of(const PartyContext& context, collection::Store& store,
                                           const v1::ModelHeader& model) {
  std::vector<collection::Settings> users = store.find("");
  std::erase_if(users, [&](const collection::Settings& each) {
    const v1::AccessEntry entry = context.access.find(thing_of(each));
    return !is_model_of(entry, each, model) || has_lost_grant(context, entry, model.name());
  });
  return users;
}

}  // namespace tercet
