#include "net/rpc/backlog.h"

#include <algorithm>

namespace tercet::rpc {

Backlog::CallNumber Backlog::begin(std::uint64_t received) {
  // A call's first bytes arrive before it begins.
  settled_.emplace(++newest_, settled_.empty() ? received_at_last_end_ : received);
  return newest_;
}

void Backlog::end(CallNumber call, std::uint64_t received) {
  settled_.erase(call);
  received_at_last_end_ = received;
}

void Backlog::take(std::uint64_t bytes, CallNumber newest, std::uint64_t received) {
  // A little more than TLS and HTTP/2 add, which would otherwise mount up in an upload of a terabyte.
  const std::uint64_t framing = bytes / 512;
  for (auto& [call, settled] : settled_) {
    if (call > newest) break;  // Some of the message may have come before that call.
    settled = std::min(settled + bytes + framing, received);
  }
}

std::uint64_t Backlog::bytes(std::uint64_t received) const {
  return received - std::min(received, settled_.empty() ? received_at_last_end_ : settled_.begin()->second);
}

}  // namespace tercet::rpc
