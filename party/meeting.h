#pragma once

#include <array>
#include <string>
#include <string_view>

#include "net/peers.h"
#include "net/session_channel.h"
#include "protocols/protocol.h"

namespace tercet {

/// One party's side of a call that the three serve together. All that it exchanges is public among them.
class Meeting {
 public:
  Meeting(int party, SessionChannel& channel, const std::string& session, Protocol protocol);

  /// Names the caller's certificate, its session and the protocol.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Protocol protocol() const { return protocol_; }
  [[nodiscard]] Peers& peers() { return peers_; }

  /// Party 0 keeps every queue.
  [[nodiscard]] bool leads() const { return peers_.self() == 0; }

  /// Throws if the call has failed. For a thread that is waiting for something else.
  void check() { channel_.check(); }

  /// Throws `cheating` unless all three were sent this request. One round.
  void confirm(std::string_view request);

  /// What each party says, by its number. One round.
  std::array<std::string, kParties> exchange(std::string_view own);

  /// Whether all three say the same. One round.
  bool all_say(std::string_view own);

 private:
  SessionChannel& channel_;
  Peers peers_;
  std::string id_;
  Protocol protocol_;
};

}  // namespace tercet
