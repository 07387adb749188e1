#pragma once

// Three real parties in the test's own process, of which any may be made to lie.

#include <functional>
#include <mutex>

#include "client/cluster/cluster.h"
#include "party/party.h"
#include "tests/cluster/cluster_files.h"

namespace tercet::test {

/// How a party departs from the protocol. Any part may be empty, and each is called from many threads.
struct Conduct {
  /// May change a message to a peer. `session` counts the sessions that the party has opened under this
  /// conduct, and `index` the session's messages to that peer, both from 0.
  std::function<void(int session, int to, std::size_t index, std::vector<std::byte>& message)> message{};

  /// May change an encoded reply to a client.
  std::function<void(std::string_view method, std::string& reply)> reply{};

  /// Serves a client's call, by calling `serve` or not. The client gets what it throws.
  std::function<void(std::string_view method, const std::function<void()>& serve)> call{};

  /// Sees each encoded message from a client.
  std::function<void(std::string_view method, const std::string& request)> request{};
};

/// A Conduct::reply that changes the replies of one method.
template <class Reply>
auto changing(std::string_view method, std::function<void(Reply&)> change) {
  return [method, change = std::move(change)](std::string_view called, std::string& bytes) {
    Reply reply;
    if (called != method || !reply.ParseFromString(bytes)) return;
    change(reply);
    bytes = reply.SerializeAsString();
  };
}

/// Gives the party a free address for its metrics, and returns it.
rpc::Address add_monitor(PartyConfig& config);

class InterposedCluster : public ClusterFiles {
 public:
  /// Returns once all are ready. `devices` opens a party's devices, in place of the CPU.
  explicit InterposedCluster(const std::function<void(PartyConfig&)>& configure = {},
                             std::function<Devices(int party)> devices = {});

  void restart(int party);
  void await_ready() const;

  /// For the sessions and calls that start from now on. An empty one makes the party honest again.
  void set_conduct(int party, Conduct conduct);

  /// What the party has logged since this was last asked.
  std::string take_log(int party);

 private:
  struct Seat {
    Conduct conduct;
    int sessions = 0;
    std::string log;
  };

  std::unique_ptr<SessionChannel> wrap(int party, std::unique_ptr<SessionChannel> channel);
  void serve(int party, std::string_view method, rpc::ServerCall& call, const Interposers::Handler& handle);

  std::function<Devices(int party)> devices_;
  std::mutex mutex_;
  std::array<Seat, kParties> seats_;
  std::array<PartyConfig, kParties> configs_;
  std::array<std::unique_ptr<Party>, kParties> parties_;
};

}  // namespace tercet::test
