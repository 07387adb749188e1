#include "net/rpc/inbox.h"

#include <algorithm>

namespace tercet::rpc {

std::size_t Inbox::put(int from, Frame frame) {
  if (frame.error) fail(*frame.error);
  std::unique_lock lock(mutex_);
  if (failure_) return 0;
  Sender& sender = senders_.at(from);
  sender.joined = true;
  ++sender.frames;
  if (frame.kind == Frame::Kind::waiting) {
    sender.wait = {frame.round, frame.sequence, frame.size, frame.offset};
    sender.asks = true;
  }
  if (frame.kind == Frame::Kind::credit) sender.credit = std::max(sender.credit, frame.size);
  if (frame.kind == Frame::Kind::close) sender.messages = frame.sequence;
  const auto hold = [&](Frame& data) {
    const std::pair place(data.sequence, data.offset);
    sender.held += data.footprint();
    sender.data.emplace(place, std::move(data));
  };
  if (frame.kind == Frame::Kind::data) {
    for (Frame& part : frame.unbundled()) hold(part);
    if (frame.parts.empty()) hold(frame);
  }
  const std::size_t held = sender.held;
  lock.unlock();
  wakeup(from).signal();  // After the lock is free, or a thread that spins would go to sleep on it.
  return held;
}

Error Inbox::fail(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = error;
  for (Sender& sender : senders_) sender.data.clear();
  for (Wakeup& each : wakeups_) each.signal();
  return *failure_;
}

}  // namespace tercet::rpc
