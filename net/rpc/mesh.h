#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>

#include "net/rpc/inbox.h"
#include "net/rpc/link.h"
#include "net/rpc/server.h"

namespace tercet::rpc {

/// About a round on a local network if this process has cores to spare, and otherwise zero.
std::chrono::microseconds affordable_spin_time();

struct MeshOptions {
  int self = 0;
  Credentials credentials;
  std::array<Endpoint, kParties> parties;
  int connections = 4;  ///< To each peer.

  /// throttle() waits while a peer has more than this of a session still to take.
  std::size_t backlog = std::size_t{128} << 20;
  /// A session fails when it holds more than this from one peer.
  std::size_t most_held = std::size_t{4} << 30;
  /// Held, in all, for sessions that have not started here.
  std::size_t most_early = std::size_t{256} << 20;

  /// How far apart the parties may start a session.
  std::chrono::milliseconds join_time = std::chrono::seconds(20);
  /// The longest wait for a peer that is alive.
  std::chrono::milliseconds stall_time = std::chrono::hours(1);
  /// How long a session watches for a frame before it sleeps, which saves it being woken.
  std::chrono::microseconds spin_time = affordable_spin_time();

  /// Told when the link to a peer comes up or goes down.
  std::function<void(const std::string&)> log;
};

/// One party's lasting links to and from the other two, which all its sessions share. The Server that
/// serves method(), and every Session, must be destroyed first.
class Mesh {
 public:
  /// Starts to dial the peers, which need not be up.
  explicit Mesh(MeshOptions options);
  ~Mesh();

  /// What the peers call.
  [[nodiscard]] Method method();

  /// Waits up to `patience` for both peers to be linked in both directions. Says why, if they are not.
  [[nodiscard]] std::optional<Error> await_peers(std::chrono::milliseconds patience);

  /// A party's address, and whom this party trusts there at present.
  [[nodiscard]] Endpoint endpoint(int party) const;

  /// A new connection to a peer, in this party's name, for calls besides the link.
  [[nodiscard]] Connection dial(int peer) const;

  /// Fails every session in this party's name. Call it before the Server stops, or the sessions would blame
  /// the peers whose links that closes.
  void announce_stop();

 private:
  friend class Session;
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::shared_ptr<Inbox> inbox;  ///< Gone when the session is over; the entry then swallows late frames.
    bool running = false;
    std::size_t early_bytes = 0;
    Clock::time_point expiry;  ///< Unless it is running.
  };

  // For Session.
  std::shared_ptr<Inbox> begin(const std::string& session);
  void end(const std::string& session);
  void send(int to, Frame frame);
  void abort_at_peers(const std::string& session, const Error& error);

  void serve(ServerCall& call);
  void deliver(int from, Frame frame);
  void fail_all(const Error& error);
  void report(int peer);
  void sweep(const std::stop_token& stop);
  void retire(Entry& entry);
  [[nodiscard]] std::optional<Error> problem(int peer) const;
  [[nodiscard]] std::array<int, 2> peers() const;

  const MeshOptions options_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, Entry> sessions_;
  std::size_t early_bytes_ = 0;
  std::array<int, kParties> incoming_{};
  std::array<std::string, kParties> reported_;
  std::array<std::unique_ptr<Link>, kParties> links_;
  std::jthread sweeper_;
};

}  // namespace tercet::rpc
