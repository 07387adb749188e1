#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <thread>

#include "core/thread_pool.h"
#include "net/rpc/connection.h"
#include "net/rpc/server.h"

namespace tercet::rpc {

class Inbox;
class Outbox;
class Route;
struct Frame;

/// More than a round within a region if this process has cores to spare, and otherwise zero.
std::chrono::microseconds affordable_spin_time();

struct MeshOptions {
  int self = 0;
  Credentials credentials;
  std::array<Endpoint, kParties> parties;
  int connections = 4;  ///< From each peer, for large messages. Small ones have another.

  /// throttle() waits while a peer has more than this of a session still to take.
  std::size_t backlog = std::size_t{128} << 20;
  /// A session fails when it holds more than this from one peer.
  std::size_t most_held = std::size_t{4} << 30;
  /// Held, in all, for sessions that have not started here.
  std::size_t most_early = std::size_t{256} << 20;

  /// How far apart the parties may start a session.
  std::chrono::milliseconds join_time = std::chrono::seconds(20);
  SessionPatience patience;
  /// How long a session watches for a frame before it sleeps, which saves it being woken.
  std::chrono::microseconds spin_time = affordable_spin_time();

  /// Told when the link to a peer comes up or goes down.
  std::function<void(const std::string&)> log;

  /// Told when a peer sends something that is no frame.
  std::function<void(const Error&)> on_cheating;

  Roster roster;               ///< Only its revocations matter here.
  ServerLimits server_limits;  ///< Those of the Server. They say how many descriptors the process needs.
};

/// The state of the link with one peer, in both directions.
struct LinkReport {
  int peer = 0;
  Address address;
  Fault fault = Fault::none;
  std::string problem;  ///< Without a fault: the link works, but new connections to that peer do not.
};

/// One party's lasting links to and from the other two, which all its sessions share. The Server that
/// serves method(), and every MeshChannel, must be destroyed first.
class Mesh {
 public:
  /// Starts to dial the peers, which need not be up.
  explicit Mesh(MeshOptions options);
  ~Mesh();

  /// What the peers call.
  [[nodiscard]] Handler method();

  /// Waits up to `patience` for both peers to be linked in both directions. Says why, if they are not.
  [[nodiscard]] std::optional<Error> await_peers(std::chrono::milliseconds patience);

  /// Never waits.
  [[nodiscard]] std::array<LinkReport, 2> links() const;

  /// Moves the links to a new certificate of this party, or to a peer's new address, without failing a
  /// session. Cuts those to a peer that is no longer trusted. Update the Server first. For one thread at a
  /// time.
  void update(const Trust& trust);

  /// Whether no link is being moved.
  [[nodiscard]] bool has_settled() const;

  /// A party's address, and whom this party trusts there at present.
  [[nodiscard]] Endpoint endpoint(int party) const;

  /// A new connection to a peer, in this party's name, for calls besides the link.
  [[nodiscard]] Connection dial(int peer) const;

  /// Whether a session that this party has finished is still running at a peer, and would fail if it left.
  [[nodiscard]] bool is_needed() const;

  /// Fails every session in this party's name. Call it before the Server stops, or the sessions would blame
  /// the peers whose links that closes.
  void announce_stop();

 private:
  friend class MeshChannel;
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::shared_ptr<Inbox> inbox;  ///< Gone when the session is over; the entry then swallows late frames.
    bool running = false;
    std::size_t early_bytes = 0;
    Clock::time_point expiry;  ///< Unless it is running.
    bool ran = false;
    bool failed = false;
    std::bitset<kParties> closed{};  ///< The peers that have finished.

    [[nodiscard]] bool outlasts_us() const { return ran && !running && !failed && closed.count() < 2; }
  };

  // For MeshChannel.
  std::shared_ptr<Inbox> begin(const std::string& session);
  void end(const std::string& session);
  void send(int to, Frame frame);
  void abort_at_peers(const std::string& session, const Error& error);

  void serve(ServerCall& call);
  bool receive(int from, Pieces message);
  void deliver(int from, Frame frame);
  void fail_all(const Error& error);
  void report(int peer);
  void tend_routes();
  [[nodiscard]] LinkReport describe(int peer) const;
  void sweep(const std::stop_token& stop);
  void retire(Entry& entry);
  [[nodiscard]] std::optional<LinkError> problem(int peer) const;
  [[nodiscard]] std::array<int, 2> peers() const;

  const MeshOptions options_;     ///< Its credentials and parties are those of the start.
  const std::uint64_t instance_;  ///< Tells this run of the party from any other.
  Gate gate_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<std::string, Entry> sessions_;
  std::size_t early_bytes_ = 0;
  std::array<std::string, kParties> reported_;
  std::array<std::unique_ptr<Outbox>, kParties> outboxes_;
  std::array<std::unique_ptr<Route>, kParties> routes_;
  ThreadPool copiers_;  ///< For large messages, as they are taken.
  std::jthread sweeper_;
};

}  // namespace tercet::rpc
