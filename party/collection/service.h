#pragma once

#include "party/collection/store.h"
#include "party/serve/party_context.h"

namespace tercet::v1 {
class CollectionCall;
class IdKeysReply;
class IdKeysRequest;
}  // namespace tercet::v1

namespace tercet::collection {

/// The calls of privacy.proto for collections. Stored shares leave it through privacy::release(), and those
/// of a searchable collection through search() too.
///
/// A call waits for things in one order: an account, a turn to compute, a collection's CollectionLock.
class Service {
 public:
  Service(const PartyContext& context, const std::filesystem::path& data_folder)
      : context_(context), store_(data_folder, context.party) {}

  [[nodiscard]] std::vector<MethodHandler> methods();
  [[nodiscard]] Store& store() { return store_; }

 private:
  void create(rpc::ServerCall& call);
  void describe(rpc::ServerCall& call);
  void erase(rpc::ServerCall& call);
  void get_id_keys(rpc::ServerCall& call);
  void add(rpc::ServerCall& call);
  void withdraw(rpc::ServerCall& call);
  void release(rpc::ServerCall& call);
  void search(rpc::ServerCall& call);

  /// The two uses of get_id_keys(), during the collection's turn.
  v1::IdKeysReply give_id_keys(const rpc::ServerCall& call, JointCall& joint, const Settings& collection,
                               const v1::IdKeysRequest& request);
  v1::IdKeysReply give_subject_key(const rpc::ServerCall& call, JointCall& joint, const Settings& collection,
                                   bool create);

  /// Confirms that all three were sent this `request`, and hold the collection with the same settings.
  Settings open(JointCall& joint, const v1::CollectionCall& target, std::string_view request);

  /// Throws `refused` if the call's protocol is weaker than the collection's, or than a policy allows.
  void allow_protocol(const JointCall& joint, const Settings& collection) const;

  [[nodiscard]] bool may_search(const rpc::ServerCall& call, const Settings& collection) const;

  /// Throws `refused` if it is searchable, and its model has a policy.
  void allow_search(const Settings& collection) const;

  /// Throws `refused` unless all three hold one sharing of the collection's model, with its card.
  std::shared_ptr<const SharedModel> model_of(JointCall& joint, const Settings& collection);

  const PartyContext& context_;
  Store store_;
};

}  // namespace tercet::collection
