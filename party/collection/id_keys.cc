// The call that gives a contributor its key for the ids of a collection, and the collection's key for
// subjects. The parties keep keys in shares, so none of them knows one, and the contributor has them on any
// machine and under any certificate of its name.

#include <algorithm>

#include "api/privacy_wire.h"
#include "party/access/ownership.h"
#include "party/collection/agreement.h"
#include "party/collection/resharing.h"
#include "party/collection/service.h"
#include "party/serve/bounded_request.h"

namespace tercet::collection {
namespace {

constexpr std::size_t kKeyWords = Key::kBytes / sizeof(std::uint64_t);

/// Each pair of parties draws the component that it holds, so no message carries any.
void draw_key(JointCall& joint, Store& store, const Settings& shelf, Record record) {
  record.tag = draw_id(joint);
  HeldRecord held = {std::move(record)};
  const PairKeys keys = joint.confirm("draw a key for ids");
  held.components = {expand({.seed = keys.previous}, kKeyWords), expand({.seed = keys.next}, kKeyWords)};
  put_together(joint, store, shelf, std::span(&held, 1));
}

struct Keys {
  std::vector<std::int64_t> own;
  std::vector<std::int64_t> others;
  std::vector<std::int64_t> of_subjects;
};

/// Throws unless all three hold them alike: a second key would give each record a second id.
Keys find_keys(JointCall& joint, Store& store, const Settings& shelf, const std::string& caller,
               bool with_others) {
  Keys keys;
  Sha256 hash;
  const auto take = [&](std::int64_t row, const Record& record) {
    (record.subject == kSubjectKey ? keys.of_subjects
     : record.id == caller         ? keys.own
                                   : keys.others)
        .push_back(row);
    hash.add(record.mark());
  };
  with_others ? store.each_record(shelf, take) : store.each_with_id(shelf, caller, take);
  if (!with_others) store.each_of_subject(shelf, kSubjectKey, take);
  const std::array<std::string, kParties> said = joint.exchange(to_hex(hash.finish()));
  for (int party = 0; party < kParties; ++party) {
    if (std::ranges::count(said, said.at(party)) != 1) continue;
    fail(detects_cheating(joint.protocol()) ? ErrorKind::cheating : ErrorKind::refused, "party ", party,
         " does not hold the same keys for the ids of ", shelf.title(),
         " as the others. Rebuild it with `tercet cluster recover --party ", party, "`.");
  }
  return keys;
}

void give(JointCall& joint, Store& store, const Settings& shelf, const std::vector<std::int64_t>& rows,
          google::protobuf::RepeatedField<std::uint64_t>& words) {
  RecordShares shares = store.read(shelf, rows, kKeyWords);
  pad_afresh(joint, shares);
  for (const std::vector<std::uint64_t>& component : shares) words.Add(component.begin(), component.end());
}

/// As two parties say, so that one cannot keep a new collection from its key for subjects.
bool is_empty(JointCall& joint, Store& store, const Settings& collection) {
  return std::ranges::count(joint.exchange(store.count(collection.id) == 0 ? "" : "records"), "") > 1;
}

}  // namespace

v1::IdKeysReply Service::give_id_keys(const rpc::ServerCall& call, JointCall& joint,
                                      const Settings& collection, const v1::IdKeysRequest& request) {
  const Settings shelf = collection.id_keys();
  const std::string& caller = identity_of(call);
  const auto find = [&] { return find_keys(joint, store_, shelf, caller, may_search(call, collection)); };
  Keys keys = find();
  if (keys.own.empty() && request.create()) {
    context_.access.require(call, thing_of(collection), kAddRight);
    allow_protocol(joint, collection);
    draw_key(joint, store_, shelf, {.id = caller, .contributor = caller});
    keys = find();
  }
  v1::IdKeysReply reply;
  give(joint, store_, shelf, keys.own, *reply.mutable_own());
  give(joint, store_, shelf, keys.others, *reply.mutable_others());
  for (std::string& id :
       store_.ids_of(collection, caller, request.with_keyed_ids(), request.after(), kMostListedIds))
    reply.add_ids(std::move(id));
  reply.set_others_have_clear_ids(context_.access.manages(call, thing_of(collection)) &&
                                  store_.others_have_clear_ids(collection, caller));
  reply.set_has_keys(store_.count(shelf.id) > 0);
  return reply;
}

v1::IdKeysReply Service::give_subject_key(const rpc::ServerCall& call, JointCall& joint,
                                          const Settings& collection, bool create) {
  const Settings shelf = collection.id_keys();
  const auto find = [&] { return find_keys(joint, store_, shelf, identity_of(call), /*with_others=*/false); };
  Keys keys = find();
  // One who has added, or who manages the collection, may withdraw by subject without the right to add.
  const bool may_withdraw = !keys.own.empty() || context_.access.manages(call, thing_of(collection));
  if (create || (!keys.of_subjects.empty() && !may_withdraw)) {
    require_role(call, kAddRecordsMethod.roles, "name subjects");
    context_.access.require(call, thing_of(collection), kAddRight);
  }
  if (create && keys.of_subjects.empty() && is_empty(joint, store_, collection)) {
    allow_protocol(joint, collection);
    draw_key(joint, store_, shelf, {.id = draw_id(joint), .subject = kSubjectKey});
    keys = find();
  }
  v1::IdKeysReply reply;
  give(joint, store_, shelf, keys.of_subjects, *reply.mutable_own());
  return reply;
}

void Service::get_id_keys(rpc::ServerCall& call) {
  const auto request = read_request<v1::IdKeysRequest>(call);
  if (request.create()) require_role(call, kAddRecordsMethod.roles, kAddRecordsMethod.action);
  const v1::CollectionCall& target = request.call();
  v1::IdKeysReply reply;
  context_.serve_jointly(call, target.protocol(), target.session(), [&](JointCall& joint) {
    const Settings collection = open(joint, target,
                                     concat("keys ", request.create(), request.with_keyed_ids(),
                                            request.of_subjects(), ' ', request.after()));
    const CollectionLock locked(joint, store_, collection);
    reply = request.of_subjects() ? give_subject_key(call, joint, collection, request.create())
                                  : give_id_keys(call, joint, collection, request);
  });
  call.write(rpc::encode(reply));
}

}  // namespace tercet::collection
