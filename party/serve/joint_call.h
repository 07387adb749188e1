#pragma once

#include <array>
#include <atomic>
#include <string>
#include <string_view>

#include "core/error.h"
#include "net/peers.h"
#include "net/session_channel.h"
#include "party/serve/admission.h"
#include "protocols/handshake.h"
#include "protocols/protocol.h"

namespace tercet {

/// One party's side of a call that the three serve together.
class JointCall {
 public:
  /// `needs_caller` is what the channel asks before it fails for a caller that has left.
  JointCall(int party, SessionChannel& channel, const std::string& session, Protocol protocol,
            std::atomic<bool>* needs_caller = nullptr);

  /// Names the caller's certificate, its session and the protocol.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Protocol protocol() const { return protocol_; }
  [[nodiscard]] Peers& peers() { return peers_; }

  /// Party 0 keeps every queue.
  [[nodiscard]] bool leads() const { return peers_.self() == 0; }

  /// Throws if the call has failed or lost its place. For a thread that is waiting for something else.
  void check() {
    channel_.check();
    if (place_ != nullptr && place_->displaced().stop_requested()) fail_displaced();
  }

  /// A client's call has one, from PartyContext::serve_jointly().
  [[nodiscard]] Admission::Place& place() const { return *place_; }
  void set_place(Admission::Place& place) { place_ = &place; }

  /// From now on the call goes on even if its caller leaves, for up to a minute.
  void outlast_caller() {
    if (needs_caller_ != nullptr) *needs_caller_ = false;
  }

  /// Throws `cheating` unless all three were sent this request. Returns keys that were never used. One round.
  PairKeys confirm(std::string_view request);

  /// A message of any size that one peer alone gets.
  void tell(int to, std::string_view message);
  std::string hear(int from);

  /// What each party says, by its number. One round.
  std::array<std::string, kParties> exchange(std::string_view own);

  /// Whether all three say the same. One round.
  bool all_say(std::string_view own);

 private:
  SessionChannel& channel_;
  Peers peers_;
  std::string id_;
  Protocol protocol_;
  std::atomic<bool>* needs_caller_;
  Admission::Place* place_ = nullptr;
};

/// Throws `cheating` if what `party` said is no such message.
template <class Message>
Message parse_said(int party, const std::string& said) {
  Message message;
  if (!message.ParseFromString(said)) fail(ErrorKind::cheating, "party ", party, " sent a malformed message");
  return message;
}

}  // namespace tercet
