#include "tercet/access.h"

#include <algorithm>

#include "api/access_wire.h"
#include "client/model_state.h"
#include "client/parties.h"

namespace tercet::sdk {
namespace {

using State = Internals::ClientState;

v1::AccessRequest request_for(const State& state, Kind kind, const std::string& name) {
  v1::AccessRequest request;
  request.set_kind(kind == Kind::model ? kModelKind : kCollectionKind);
  request.set_name(kind == Kind::model ? state.name_at_parties(name) : name);
  return request;
}

/// Calls `work` for each trio that has the thing. If none has, the first says so.
void at_each_holder(const State& state, const v1::AccessRequest& thing, const Trios::Work& work) {
  Trios& trios = state.trios();
  bool found = false;
  const auto if_held = [&](Attempt& attempt) {
    const Cluster& cluster = attempt.cluster;
    if (thing.kind() == kModelKind ? !cluster.has_model(thing.name()) : !cluster.has_collection(thing.name()))
      return;
    found = true;
    work(attempt);
  };
  if (trios.size() > 1) trios.each(trios.all(), if_held);
  if (!found) trios.request({0}, work);
}

v1::AccessRequest change(const State& state, Kind kind, const std::string& name, const Grant& grant,
                         bool revokes) {
  v1::AccessRequest request = request_for(state, kind, name);
  request.set_revoke(revokes);
  if (grant.client) request.set_client(*grant.client);
  const bool all = grant.rights.empty() && (revokes || kind == Kind::model);
  for (const std::string& right : all ? rights_on(request.kind()) : grant.rights) request.add_rights(right);
  check_change(request);
  at_each_holder(state, request, [&](Attempt& attempt) { attempt.cluster.change_access(request); });
  return request;
}

}  // namespace

void grant(const Client& client, Kind kind, const std::string& name, const Grant& grant) {
  change(Internals::of(client), kind, name, grant, false);
}

void revoke(const Client& client, Kind kind, const std::string& name, const Grant& grant) {
  const State& state = Internals::of(client);
  const v1::AccessRequest done = change(state, kind, name, grant, true);
  if (!grant.client) return;
  at_each_holder(state, done, [&](Attempt& attempt) {
    const v1::AccessEntry entry = attempt.cluster.access(done)[0];
    for (const std::string& right : done.rights()) {
      if (!has_grant(entry, "", right)) continue;
      state.reporter.notice(concat('"', *grant.client, "\" may still ", right,
                                   ", because everyone may. Revoke that with --everyone."));
    }
  });
}

std::vector<AccessInfo> get_access(const Client& client, Kind kind, const std::string& name) {
  const State& state = Internals::of(client);
  const v1::AccessRequest thing = request_for(state, kind, name);
  std::vector<AccessInfo> found;
  at_each_holder(state, thing, [&](Attempt& attempt) {
    const std::array<v1::AccessEntry, kParties> said = attempt.cluster.access(thing);
    const auto differs = [&](const v1::AccessEntry& each) {
      return each.SerializeAsString() != said[0].SerializeAsString();
    };
    if (std::ranges::any_of(said, differs))
      state.reporter.notice("the parties hold different grants. Repeat the last grant or revocation.");
    const v1::AccessEntry entry = stricter(stricter(said[0], said[1]), said[2]);
    AccessInfo& info = found.emplace_back(AccessInfo{entry.creator(), {}, state.trios().file(attempt.trio)});
    for (const v1::Grant& each : entry.grants()) {
      const auto holder = each.client().empty() ? std::nullopt : std::optional(each.client());
      if (info.grants.empty() || info.grants.back().client != holder) info.grants.push_back({holder});
      info.grants.back().rights.push_back(each.right());
    }
  });
  return found;
}

}  // namespace tercet::sdk
