#pragma once

#include <functional>
#include <string>

#include "net/rpc/inbox.h"
#include "net/rpc/mesh.h"
#include "net/session_channel.h"

namespace tercet::rpc {

/// One request's channel over a Mesh. The three parties open it under the same id, in any order.
class MeshChannel final : public SessionChannel {
 public:
  /// Throws `unavailable` if a peer is not linked, and `refused` if the id is in use or was so lately.
  /// `cancelled` is asked about ten times a second while the session waits or talks.
  MeshChannel(Mesh& mesh, std::string id, std::function<bool()> cancelled = {});
  MeshChannel(const MeshChannel&) = delete;
  MeshChannel& operator=(const MeshChannel&) = delete;

  /// Aborts the session unless it has finished.
  ~MeshChannel() override;

  /// Waits until both peers have opened the session. Throws `unavailable` once it is older than `patience`.
  void await_others(std::chrono::milliseconds patience);

  void send(int to, SharedBytes message, std::uint32_t round) override;
  std::uint32_t receive(int from, std::span<std::byte> message) override;
  void bundle(const std::function<void()>& sends) override;
  void throttle(int to) override;
  void check() override;
  void finish() override;
  Error abort(const std::exception& error) override;

 private:
  struct Counters {
    std::uint64_t sent_messages = 0;
    std::uint64_t sent_bytes = 0;
    std::uint64_t taken_messages = 0;
    std::uint64_t taken_bytes = 0;
    std::uint64_t credited_bytes = 0;  ///< `taken_bytes` as the peer last heard it.
  };

  template <class Ready>
  void wait(int peer, std::optional<std::uint64_t> message, bool spins, Ready ready);
  void wait_long(int peer, std::optional<std::uint64_t> message, Mesh::Clock::time_point start,
                 const std::function<bool()>& ready);
  void announce_wait(int peer, std::optional<std::uint64_t> message);
  void answer_waiters();
  void require_joined(int peer, const Inbox::Sender& sender, std::chrono::milliseconds patience) const;
  [[nodiscard]] bool waits_in_a_circle(int peer, std::uint64_t message, const Inbox::Senders& senders) const;
  void send_bundle(int to);
  Frame take(int from, std::size_t size, std::uint64_t offset);

  Mesh& mesh_;
  const std::string id_;
  const std::function<bool()> cancelled_;
  const Mesh::Clock::time_point start_ = Mesh::Clock::now();
  Mesh::Clock::time_point next_check_;
  std::shared_ptr<Inbox> inbox_;
  std::array<Counters, kParties> counters_;
  std::array<Frame, kParties> bundles_;  ///< Small messages that are not yet sent.
  bool bundling_ = false;
  bool over_ = false;
};

}  // namespace tercet::rpc
