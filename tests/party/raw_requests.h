#pragma once

// Requests that a test sends to the parties one by one, as no client would.

#include <future>

#include "api/wire.h"
#include "client/cluster/calls.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/cluster/test_cluster.h"

namespace tercet::test {

/// One request to classify with tiny_model().
class RawRun {
 public:
  RawRun(const std::filesystem::path& client_config, const RemoteModel& model)
      : RawRun(Dialer(load_client_config(client_config)).dial(), model) {}

  RawRun(Connections connections, const RemoteModel& model)
      : requests(requests_for<v1::RunRequest>(model.name, model.sharing)),
        connections_(std::move(connections)) {
    const std::array<BatchShare, kParties> shares = share_batch(random_batch(3, 7, 0));
    for (int party = 0; party < kParties; ++party) {
      requests.at(party).set_task("classify");
      write_input(shares.at(party), requests.at(party));
    }
  }

  RawRun& send(std::initializer_list<int> parties = {0, 1, 2}) {
    for (const int party : parties) {
      calls.at(party) = connections_.at(party).call(kRunMethod.name);
      calls.at(party)->write_last(rpc::encode(requests.at(party)));
    }
    return *this;
  }

  /// Throws what the call ends with.
  void await(int party) const {
    rpc::Pieces reply;
    const bool answered = calls.at(party)->read(reply);
    calls.at(party)->finish();
    ensure(answered, "party ", party, " gave no answer");
  }

  void await_all() const {
    for (int party = 0; party < kParties; ++party) await(party);
  }

  std::array<v1::RunRequest, kParties> requests;
  std::array<std::unique_ptr<rpc::Call>, kParties> calls;

 private:
  Connections connections_;
};

/// Stops party 0 at the first message of each of its next `sessions`, when a request has its place, its turn
/// and any prepared entry, until this is destroyed.
class Hold {
 public:
  explicit Hold(InterposedCluster& parties, int sessions = 1) {
    parties.set_conduct(0, {.message = [sessions, held = held_, released = release_.get_future().share()](
                                           int session, int to, std::size_t index, auto& /*message*/) {
                          if (session >= sessions || to != 1 || index != 0) return;
                          ++*held;
                          released.wait();
                        }});
  }

  [[nodiscard]] int held() const { return *held_; }

 private:
  std::shared_ptr<std::atomic<int>> held_ = std::make_shared<std::atomic<int>>();
  std::promise<void> release_;
};

}  // namespace tercet::test
