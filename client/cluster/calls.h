#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "api/config/party_config.h"
#include "api/methods.h"
#include "client/cancellation.h"
#include "client/cluster/refusals.h"
#include "client/deadline.h"
#include "net/peers.h"
#include "net/rpc/connection.h"

namespace tercet {

struct Connections : std::array<rpc::Connection, kParties> {
  Deadline deadline{};  ///< For every call.

  /// The method may have a shorter deadline of its own.
  [[nodiscard]] std::unique_ptr<rpc::Call> call(int party, const Method& method,
                                                const std::stop_token& stop = {}) const;
};

/// A client's connections to the three parties, which are made anew after one has failed. Thread-safe.
class Dialer {
 public:
  explicit Dialer(ClientConfig config) : lines_(std::make_shared<Lines>(std::move(config))) {}

  /// Shares the connections of `other`, and ends its own calls at `deadline`.
  Dialer(const Dialer& other, Deadline deadline) : lines_(other.lines_), deadline_(deadline) {}

  [[nodiscard]] const ClientConfig& config() const;
  [[nodiscard]] Connections dial() const;

  /// Returns `attempt(connections)`, which must be safe to repeat. A connection that broke while it was idle
  /// fails at its next use, at once, so such a failure gets a second attempt, as does one after which the
  /// files turn out to have changed.
  template <class Attempt>
  auto with_connections(Attempt attempt) {
    const auto start = std::chrono::steady_clock::now();
    for (bool first = true;; first = false) {
      try {
        return attempt(current());
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::unavailable && error.kind() != ErrorKind::refused) throw;
        if (error.reason() == Reason::overloaded) throw;
        const bool may_help = hang_up() || error.kind() == ErrorKind::unavailable;
        const bool at_once = std::chrono::steady_clock::now() - start < std::chrono::seconds(1);
        if (!first || !at_once || !may_help) throw;
      }
    }
  }

  /// Connections on which all three have just answered. This replaces any that broke while they were idle.
  Connections live_connections();

  /// with_connections(), for a request under `protocol`. Under aby3 there is one attempt, so that a cheater
  /// cannot have its failure go unreported.
  template <class Attempt>
  auto with_connections(Protocol protocol, Attempt attempt) {
    return detects_cheating(protocol) ? attempt(live_connections()) : with_connections(attempt);
  }

 private:
  struct Lines {
    explicit Lines(ClientConfig given) : configs{std::move(given)} {}

    std::recursive_mutex mutex;
    std::list<ClientConfig> configs;  ///< The last is current. Calls may still refer to the others.
    std::optional<Connections> connections;
    std::chrono::steady_clock::time_point read_at = std::chrono::steady_clock::now();
  };

  Connections current();

  /// Returns reread().
  bool hang_up();

  /// Reads the client's files again, since certificates are rotated. Returns whether they had changed.
  bool reread();

  std::shared_ptr<Lines> lines_;
  Deadline deadline_;
};

/// The same call at each of the three parties. The first failure cancels all three, and is the one reported,
/// unless another is `cheating`. Under aby3 the others are first given a moment to end by themselves, since a
/// cheater can be the quickest to fail.
class Calls {
 public:
  Calls(Connections connections, const Method& method, Protocol protocol = Protocol::masked)
      : connections_(std::move(connections)), method_(method), hears_all_(detects_cheating(protocol)) {}

  /// Runs `step` for the three parties at once, and waits. After the first step, which starts the calls, one
  /// step that reads may run beside one that writes.
  void each(const std::function<void(int party, rpc::Call& call)>& step);

  void cancel();

 private:
  rpc::Call& call(int party);

  const Connections connections_;
  const Method& method_;
  const bool hears_all_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<std::unique_ptr<rpc::Call>, kParties> calls_;
  std::exception_ptr failure_;
  std::stop_source stop_;
  const std::stop_token callers_ = Cancellable::token();
  const std::stop_callback<std::function<void()>> follow_caller_{callers_, [this] { cancel(); }};
};

/// Throws `cheating` if it is malformed.
void decode_reply(const rpc::Pieces& pieces, google::protobuf::MessageLite& reply);

/// Sends the one request of a call and returns its one reply.
template <class Reply, class Request>
Reply ask(rpc::Call& call, const Request& request) {
  call.write_last(rpc::encode(request));
  rpc::Pieces pieces;
  const bool answered = call.read(pieces);
  call.finish();
  if (!answered) fail(ErrorKind::cheating, "a party ended a call without an answer");
  Reply reply;
  decode_reply(pieces, reply);
  return reply;
}

template <class Reply, class Request>
std::array<Reply, kParties> ask_all(const Connections& connections, const Method& method,
                                    const std::array<Request, kParties>& requests,
                                    Protocol protocol = Protocol::masked) {
  std::array<Reply, kParties> replies;
  Calls(connections, method, protocol).each([&](int party, rpc::Call& call) {
    replies.at(party) = ask<Reply>(call, requests.at(party));
  });
  return replies;
}

/// The traffic of a request: what each party says that it sent the others, and the client's own.
template <class Reply>
Traffic total_traffic(const std::array<Reply, kParties>& replies, std::uint64_t own_bytes) {
  constexpr std::uint32_t kOwnRounds = 2;  // The input and the result.
  Traffic traffic = {own_bytes, own_bytes};
  for (const Reply& reply : replies) {
    traffic.bytes += reply.bytes();
    traffic.online_bytes += reply.online_bytes();
    traffic.rounds = std::max(traffic.rounds, reply.rounds() + kOwnRounds);
  }
  return traffic;
}

}  // namespace tercet
