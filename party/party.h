#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "net/rpc/server.h"
#include "net/session_channel.h"
#include "party/config.h"

namespace tercet {

enum class LogLevel { info, warning };

/// Gets one line at a time, from any thread. No line holds a secret.
using Log = std::function<void(LogLevel, const std::string&)>;

/// Lets a program that holds a Party stand between it and the network, as a test of a cheater does. Either
/// may be empty, and both are called from many threads. mpc-party sets neither.
struct Interposers {
  using Handler = std::function<void(rpc::ServerCall&)>;

  /// Is given the channel of each request and of each batch, and returns the one to use.
  std::function<std::unique_ptr<SessionChannel>(std::unique_ptr<SessionChannel> channel)> session;

  /// Serves each client's call of `method`, by passing `handle` that call or a wrapper of it.
  std::function<void(std::string_view method, rpc::ServerCall& call, const Handler& handle)> call;
};

/// One of the three servers. It serves from its construction to its destruction.
class Party {
 public:
  /// Throws bad_input if the device, the data folder or the address cannot be used.
  Party(const PartyConfig& config, Log log, Interposers interposers = {});

  /// Fails the requests in progress, and waits for the steps that they are computing.
  ~Party();

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace tercet
