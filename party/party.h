#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "api/config/party_config.h"
#include "core/gpu_card.h"
#include "net/rpc/server.h"
#include "net/session_channel.h"
#include "party/monitor/event_log.h"

namespace tercet {

/// Lets a program that holds a Party stand between it and the network, as a test of a cheater does. Any
/// may be empty, and they are called from many threads. mpc-party sets none.
struct Interposers {
  using Handler = std::function<void(rpc::ServerCall&)>;

  /// Is given the channel of each request and of each batch, and returns the one to use.
  std::function<std::unique_ptr<SessionChannel>(std::unique_ptr<SessionChannel> channel)> session;

  /// Serves each client's call of `method`, by passing `handle` that call or a wrapper of it.
  std::function<void(std::string_view method, rpc::ServerCall& call, const Handler& handle)> call;

  /// Gives the devices to compute on, in place of those that the configuration names.
  std::function<Devices()> devices;
};

/// One of the three servers. It serves from its construction to its destruction.
class Party {
 public:
  /// Throws bad_input if the device, the data folder or the address cannot be used. `log` gets lines in
  /// the configuration's format.
  Party(const PartyConfig& config, Log log, Interposers interposers = {});

  /// Fails the requests in progress, and waits for the steps that they are computing.
  ~Party();

  /// Stops being ready, and refuses new requests. Returns how many calls are in progress.
  int drain();

  /// Whether it could stop now without failing a request, here or at a peer.
  [[nodiscard]] bool is_quiet() const;

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace tercet
