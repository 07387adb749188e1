// What the parties say of their own state.

#include "net/rpc/health.h"

#include <future>

#include "api/wire.h"
#include "client/cluster/state.h"
#include "net/rpc/fault.h"

namespace tercet {
namespace {

PartyStatus read_status(const v1::StatusReply& reply) {
  const v1::CacheUse& cache = reply.cache();
  const v1::PoolUse& pool = reply.pool();
  PartyStatus status = {
      .ready = reply.problem().empty(),
      .problem = reply.problem(),
      .device = reply.device(),
      .version = reply.version(),
      .cache = {cache.pages(), cache.used_bytes(), cache.bytes(), cache.sequences(), cache.waiting()},
      .pool = {pool.ready(), pool.used_bytes(), pool.bytes(), pool.filling(), pool.problem()},
      .held_bytes = reply.held_bytes(),
      .peak_bytes = reply.peak_bytes()};
  status.weakest_protocol = parse_wire_protocol(reply.weakest_protocol());
  for (const v1::LinkState& link : reply.links())
    status.links.push_back(
        {static_cast<int>(link.peer() % kParties), link.address(), link.fault(), link.problem()});
  for (const v1::CertificateDate& each : reply.certificates())
    status.certificates.push_back({each.holder(), each.fingerprint(), each.expiry()});
  return status;
}

}  // namespace

std::array<PartyStatus, kParties> Cluster::status() const {
  // New connections, so that the answer is about now.
  const Connections connections = state_->dial();
  std::array<std::future<v1::StatusReply>, kParties> replies;
  for (int party = 0; party < kParties; ++party) {
    replies.at(party) = std::async(std::launch::async, [&, party] {
      return ask<v1::StatusReply>(*connections.call(party, kStatusMethod), v1::Empty());
    });
  }

  std::array<PartyStatus, kParties> statuses;
  int refusals = 0;
  for (int party = 0; party < kParties; ++party) {
    try {
      statuses.at(party) = read_status(replies.at(party).get());
    } catch (const Error& error) {
      statuses.at(party) = {.problem = error.what(), .fault = rpc::fault_name(rpc::fault_of(error))};
      if (error.kind() == ErrorKind::refused) ++refusals;
    }
    statuses.at(party).address = state_->config().parties.at(party).address.text();
  }
  if (refusals == kParties) fail(ErrorKind::refused, statuses[0].problem);
  return statuses;
}

void Cluster::check_health(const std::stop_token& stop) const {
  std::array<bool, kParties> serving{};
  state_->with_connections([&](const Connections& connections) {
    Calls calls(connections, kCheckHealthMethod);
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
