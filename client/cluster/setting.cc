#include "client/cluster/setting.h"

#include "api/access_wire.h"
#include "client/cluster/state.h"

namespace tercet {

void change_setting(Connections connections, const Method& method,
                    const google::protobuf::MessageLite& request) {
  std::array<std::optional<Error>, kParties> failures;
  Calls(std::move(connections), method).each([&](int party, rpc::Call& call) {
    try {
      ask<v1::Empty>(call, request);
    } catch (const Error& error) {
      failures.at(party) = error;
    }
  });
  const bool partly = std::ranges::any_of(failures, [](const std::optional<Error>& failure) {
    return !failure || failure->kind() == ErrorKind::unavailable;
  });
  for (const std::optional<Error>& failure : failures) {
    if (!failure) continue;
    fail(*failure, failure->what(),
         partly ? " The change may have reached only some parties, so repeat the command." : "");
  }
}

void Cluster::change_access(const v1::AccessRequest& change) {
  // One party is enough to enforce a revocation, so another must not be able to hold it up by seeming down.
  change_setting(change.revoke() ? state_->dial() : state_->live_connections(), kChangeAccessMethod, change);
}

std::array<v1::AccessEntry, kParties> Cluster::access(const v1::AccessRequest& thing) const {
  return state_->with_connections([&](const Connections& connections) {
    return ask_all<v1::AccessEntry>(connections, kGetAccessMethod, std::array{thing, thing, thing});
  });
}

}  // namespace tercet
