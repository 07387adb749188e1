#pragma once

#include <cstdint>
#include <map>

namespace tercet::rpc {

/// How much of what has arrived on one connection gRPC may still hold. It keeps a message to itself until the
/// last byte, however large that claims to be, and does not say how much it has. So this subtracts the
/// messages that calls have read from the bytes that the socket has received. What is left includes bytes
/// that gRPC dropped, as those of a cancelled call, until every call that was open with them has ended.
///
/// `received` is always the socket's count since it was opened.
class Backlog {
 public:
  /// Calls are numbered in the order in which they begin.
  using CallNumber = std::uint64_t;

  CallNumber begin(std::uint64_t received);
  void end(CallNumber call, std::uint64_t received);

  [[nodiscard]] CallNumber newest() const { return newest_; }

  /// A call has read a message, for which it began to wait when `newest` was the newest call.
  void take(std::uint64_t bytes, CallNumber newest, std::uint64_t received);

  [[nodiscard]] std::uint64_t bytes(std::uint64_t received) const;

 private:
  /// For each open call: the bytes that came before it, and the messages that have come and been read since.
  std::map<CallNumber, std::uint64_t> settled_;
  std::uint64_t received_at_last_end_ = 0;
  CallNumber newest_ = 0;
};

}  // namespace tercet::rpc
