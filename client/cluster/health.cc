#include "net/rpc/health.h"

#include "client/cluster/state.h"

namespace tercet {

void Cluster::check_health(const std::stop_token& stop) const {
  std::array<bool, kParties> serving{};
  state_->with_connections([&](const Connections& connections) {
    Calls calls(connections, rpc::kHealthMethod);
    const std::stop_callback cancel(stop, [&] { calls.cancel(); });
    calls.each([&](int party, rpc::Call& call) { serving.at(party) = rpc::ask_serving(call); });
  });
  for (int party = 0; party < kParties; ++party) {
    if (serving.at(party)) continue;
    fail(ErrorKind::unavailable, state_->config().parties.at(party).text(),
         " is unavailable: it is starting or stopping, or cannot reach another party. See `tercet cluster "
         "status`.");
  }
}

}  // namespace tercet
