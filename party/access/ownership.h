#pragma once

// The rules that tie models, policies and collections to their creators and to one another.

#include "party/access/access.h"
#include "party/collection/store.h"
#include "party/serve/party_context.h"

namespace tercet {

/// Null if it is missing or damaged.
std::shared_ptr<const ShareFile> find_readable(Store& store, const std::string& name);

/// Whether this party has a model or a policy of that name.
bool is_name_used(const PartyContext& context, const std::string& model);

/// Throws `refused` unless the name is free or the caller may change what has it.
void require_name(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
                  std::string_view action);

/// Access::claim() for a model's name, which may be free.
void claim_name(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
                std::string_view action, const Access::Change& change = {});

/// Frees a name that has neither any more.
void release_name(const PartyContext& context, const rpc::ServerCall& call, const std::string& model);

/// Throws `refused` unless the caller may run the model, and for a trace also change it.
void require_run(const PartyContext& context, const rpc::ServerCall& call, const std::string& model,
                 std::uint32_t metering);

/// Whether the caller manages it or has a grant on it, or for a collection has added to it.
bool may_see(const PartyContext& context, const rpc::ServerCall& call, const Thing& thing);
bool may_see(const PartyContext& context, const rpc::ServerCall& call, collection::Store& store,
             const collection::Settings& collection);
[[noreturn]] void refuse_sight(const rpc::ServerCall& call, const Thing& thing);

Thing thing_of(const collection::Settings& collection);

/// Nothing if this party has no such collection. It works for one whose settings cannot be read.
std::optional<Thing> find_collection(collection::Store& store, const std::string& name);

/// Throws `refused` unless the caller may make a collection with this model.
void allow_collecting(const PartyContext& context, const rpc::ServerCall& call, const std::string& model);

/// Throws `refused` unless the caller may change whatever any of the parties has under a collection's name.
/// One round.
void allow_erasing(const PartyContext& context, const rpc::ServerCall& call, JointCall& joint,
                   collection::Store& store, const std::string& name);

/// Gives a new collection its creator, and pins its model. It comes before the collection is stored.
void record_collection(const PartyContext& context, const rpc::ServerCall& call,
                       const collection::Settings& collection, const v1::ModelHeader& model);

/// Ties each collection that knows its model only by the card to the model that this party has now. What
/// cannot be read or written is left to require_model_of().
void pin_stored_collections(const PartyContext& context, collection::Store& store);

/// The same for one whose model was missing then. Shared again, it may have a later version of the same card.
void pin_by_card(const PartyContext& context, const collection::Settings& collection, const std::string& card,
                 const v1::ModelEntry& model);

/// Throws `refused` unless this is the model that the collection was made with, and it may still run it.
void require_model_of(const PartyContext& context, const collection::Settings& collection,
                      const v1::ModelHeader& model);

/// The collections that were made with this very model.
std::vector<collection::Settings> users_of(const PartyContext& context, collection::Store& store,
                                           const v1::ModelHeader& model);

}  // namespace tercet
