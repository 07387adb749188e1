// The call that gives a contributor its key for the ids of a collection. The parties keep that key in shares,
// so none of them knows it, and the contributor has it on any machine and under any certificate of its name.

#include <algorithm>

#include "party/bounded_request.h"
#include "party/collection/agreement.h"
#include "party/collection/resharing.h"
#include "party/collection/service.h"
#include "party/ownership.h"
#include "party/privacy_wire.h"

namespace tercet::collection {
namespace {

constexpr std::size_t kKeyWords = Key::kBytes / sizeof(std::uint64_t);

/// Each pair of parties draws the component that it holds, so no message carries any.
void draw_key(Meeting& meeting, Store& store, const Settings& shelf, const std::string& contributor) {
  HeldRecord held = {{.id = contributor, .contributor = contributor, .tag = draw_id(meeting)}};
  const PairKeys keys = meeting.confirm("draw a key for ids");
  held.components = {expand({.seed = keys.previous}, kKeyWords), expand({.seed = keys.next}, kKeyWords)};
  put_together(meeting, store, shelf, std::span(&held, 1));
}

struct Keys {
  std::vector<std::int64_t> own;
  std::vector<std::int64_t> others;
};

/// Throws unless all three hold them alike: a second key would give each record a second id.
Keys find_keys(Meeting& meeting, Store& store, const Settings& shelf, const std::string& caller,
               bool with_others) {
  Keys keys;
  Sha256 hash;
  const auto take = [&](std::int64_t row, const Record& record) {
    (record.id == caller ? keys.own : keys.others).push_back(row);
    hash.add(record.mark());
  };
  with_others ? store.each_record(shelf, take) : store.each_with_id(shelf, caller, take);
  const std::array<std::string, kParties> said = meeting.exchange(to_hex(hash.finish()));
  for (int party = 0; party < kParties; ++party) {
    if (std::ranges::count(said, said.at(party)) != 1) continue;
    fail(detects_cheating(meeting.protocol()) ? ErrorKind::cheating : ErrorKind::refused, "party ", party,
         " does not hold the same keys for the ids of ", shelf.title(),
         " as the others. Rebuild it with `tercet cluster recover --party ", party, "`.");
  }
  return keys;
}

}  // namespace

void Service::get_id_keys(rpc::ServerCall& call) {
  require_any_role(call, "fetch its key for ids");
  const auto request = read_bounded<v1::IdKeysRequest>(call);
  if (request.create()) require_role(call, {kContributorRole, kClientRole}, "add records");
  const v1::CollectionCall& target = request.call();
  v1::IdKeysReply reply;
  host_.meet(call, target.protocol(), target.session(), [&](Meeting& meeting) {
    const Settings collection =
        open(meeting, target, concat("keys ", request.create(), ' ', request.after()));
    const Settings shelf = collection.id_keys();
    const std::string& caller = identity_of(call);
    const Turn turn(meeting, store_, collection);
    const auto find = [&] { return find_keys(meeting, store_, shelf, caller, may_search(call, collection)); };
    Keys keys = find();
    if (keys.own.empty() && request.create()) {
      host_.access.require(call, thing_of(collection), kAddRight);
      allow_protocol(meeting, collection);
      draw_key(meeting, store_, shelf, caller);
      keys = find();
    }
    const auto give = [&](const std::vector<std::int64_t>& rows, auto& words) {
      RecordShares shares = store_.read(shelf, rows, kKeyWords);
      pad_afresh(meeting, shares);
      for (const std::vector<std::uint64_t>& component : shares)
        words.Add(component.begin(), component.end());
    };
    give(keys.own, *reply.mutable_own());
    give(keys.others, *reply.mutable_others());

    for (std::string& id : store_.clear_ids(collection, caller, request.after(), kMostClearIds))
      reply.add_clear_ids(std::move(id));
    reply.set_others_have_clear_ids(host_.access.manages(call, thing_of(collection)) &&
                                    store_.others_have_clear_ids(collection, caller));
  });
  call.write(rpc::encode(reply));
}

}  // namespace tercet::collection
