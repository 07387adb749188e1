#include "net/rpc/link.h"

#include <algorithm>

#include "core/portable.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

/// Up to this size, waking another thread costs more than writing the frame.
constexpr std::size_t kSmallFrame = 32 << 10;
constexpr std::size_t kLargestFrame = 512 << 10;

constexpr std::chrono::milliseconds kFirstPause = 25ms;
constexpr std::chrono::milliseconds kLongestPause = 1s;

/// Appends `whole`, which has one piece, as frames that give each lane the same load.
void split(const Frame& whole, std::size_t lanes, std::deque<Frame>& queue) {
  const SharedBytes& bytes = whole.payload.front();
  const std::size_t turns = divide_up(bytes.size, lanes * kLargestFrame);
  const std::size_t step = std::max(kSmallFrame, divide_up(bytes.size, lanes * turns));
  for (std::size_t offset = 0; offset < bytes.size; offset += step) {
    Frame& part = queue.emplace_back(whole);
    part.offset = offset;
    part.payload = {{{bytes.data, bytes.data.get() + offset}, std::min(step, bytes.size - offset)}};
  }
}

LinkError lost(const Connection& connection, const char* how) {
  return {Fault::network, ErrorKind::unavailable,
          concat(connection.endpoint().text(), " is unavailable: ", how)};
}

}  // namespace

Link::Link(Dial dial, int lanes, Events events)
    : dial_(std::move(dial)),
      events_(std::move(events)),
      lanes_(lanes),
      problem_(lost(dial_(), "it has not answered yet")) {
  for (Lane& lane : lanes_)
    keepers_.emplace_back([this, &lane](const std::stop_token& stop) { keep_up(lane, stop); });
}

Link::~Link() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (std::jthread& keeper : keepers_) keeper.request_stop();
  retry_.notify_all();
}

bool Link::all_up() const {
  return std::all_of(lanes_.begin(), lanes_.end(), [](const Lane& lane) { return lane.up; });
}

std::optional<LinkError> Link::problem() const {
  const std::lock_guard lock(mutex_);
  return all_up() ? std::nullopt : std::optional(problem_);
}

bool Link::has_failed() const {
  const std::lock_guard lock(mutex_);
  return has_failed_;
}

bool Link::reaches_only(const Identity& peer) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(
      lanes_, [&](const Lane& lane) { return !lane.up || lane.peer.fingerprint == peer.fingerprint; });
}

void Link::cut_unless(const Accepts& accepts) {
  const std::lock_guard lock(mutex_);
  for (const Lane& lane : lanes_) {
    if (lane.up && !accepts(lane.peer.certificate)) lane.call->cancel();
  }
}

void Link::retire() {
  const std::lock_guard lock(mutex_);
  retiring_ = true;
  work_.notify_all();
  retry_.notify_all();
}

bool Link::has_retired() const {
  const std::lock_guard lock(mutex_);
  return retired_lanes_ == lanes_.size();
}

void Link::hurry() {
  const std::lock_guard lock(mutex_);
  ++hurried_;
  retry_.notify_all();
}

bool Link::send(Frame& frame) {
  const bool small = total_size(frame.payload) <= kSmallFrame;
  std::unique_lock lock(mutex_);
  if (!all_up() || retiring_) return false;
  const auto idle = std::find_if(lanes_.begin(), lanes_.end(), [](const Lane& lane) { return !lane.busy; });
  if (small && queues_.empty() && idle != lanes_.end()) {
    write(*idle, std::move(frame), lock);
    if (!queues_.empty() || !idle->up || retiring_) work_.notify_all();
    return true;
  }

  auto queue = std::find_if(queues_.begin(), queues_.end(),
                            [&](const auto& each) { return each.front().session == frame.session; });
  if (queue == queues_.end()) queue = queues_.emplace(queues_.end());
  if (frame.kind != Frame::Kind::data) {
    queue->push_front(std::move(frame));
  } else if (small) {
    queue->push_back(std::move(frame));
  } else {
    split(frame, lanes_.size(), *queue);
  }
  lock.unlock();
  work_.notify_all();
  return true;
}

void Link::forget(const std::string& session) {
  const std::lock_guard lock(mutex_);
  for (std::deque<Frame>& queue : queues_) {
    if (queue.front().session != session) continue;
    std::erase_if(queue, [](const Frame& frame) { return frame.kind == Frame::Kind::data; });
  }
  queues_.remove_if([](const auto& queue) { return queue.empty(); });
}

void Link::write(Lane& lane, Frame frame, std::unique_lock<std::mutex>& lock) {
  lane.busy = true;
  lock.unlock();
  // A write fails only with its call, which the lane's keeper sees and reports.
  lane.call->write(encode_frame(frame));
  frame.payload.clear();
  lock.lock();
  lane.busy = false;
}

void Link::drain_queue(Lane& lane) {
  std::unique_lock lock(mutex_);
  while (true) {
    work_.wait(lock, [&] { return !lane.busy && (!lane.up || !queues_.empty() || retiring_); });
    if (!lane.up) return;
    if (queues_.empty()) {
      write(lane, {.kind = Frame::Kind::handover}, lock);
      return;
    }
    Frame frame = std::move(queues_.front().front());
    queues_.front().pop_front();
    if (queues_.front().empty()) {
      queues_.pop_front();
    } else {
      queues_.splice(queues_.end(), queues_, queues_.begin());
    }
    write(lane, std::move(frame), lock);
  }
}

/// Serves an accepted call until it ends.
void Link::carry(Lane& lane, const Connection& connection) {
  Identity peer = read_identity(connection.certificate());
  std::unique_lock lock(mutex_);
  lane.peer = std::move(peer);
  lane.up = true;
  lock.unlock();
  if (!problem()) events_.changed();
  const std::jthread writer([&] { drain_queue(lane); });
  for (Pieces ignored; lane.call->read(ignored);) {
  }
  const std::lock_guard last(mutex_);
  lane.up = false;
  problem_ = lost(connection, "the connection to it broke");
  queues_.clear();
  work_.notify_all();
}

/// Dials once, and returns when that call has ended. True if the peer had accepted it.
bool Link::attempt(Lane& lane, const std::stop_token& stop) {
  const Connection connection = dial_();
  const std::unique_ptr<Call> call = connection.call(kLinkMethod, {}, stop);
  std::unique_lock lock(mutex_);
  if (stopping_) return false;
  lane.call = call.get();
  lock.unlock();

  Pieces greeting;
  const bool accepted = call->read(greeting);
  if (accepted) carry(lane, connection);
  std::optional<LinkError> failure;
  try {
    call->finish();
  } catch (const Error& error) {
    // Even a rejected certificate only means, to this party's clients, that the cluster is not there.
    failure.emplace(fault_of(error), ErrorKind::unavailable, error.what());
  }

  lock.lock();
  lane.call = nullptr;
  if (stopping_ || (retiring_ && !failure)) return accepted;
  const LinkError problem = problem_ = failure.value_or(lost(connection, "it closed the connection"));
  has_failed_ = true;
  lock.unlock();
  if (accepted) events_.lost(problem);
  events_.changed();
  return accepted;
}

void Link::keep_up(Lane& lane, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  for (auto pause = kFirstPause; !stopping_ && !retiring_; pause = std::min(2 * pause, kLongestPause)) {
    const std::uint64_t hurried = hurried_;
    lock.unlock();
    if (attempt(lane, stop)) pause = kFirstPause;
    lock.lock();
    retry_.wait_for(lock, pause, [&] { return stopping_ || retiring_ || hurried_ != hurried; });
  }
  ++retired_lanes_;
}

}  // namespace tercet::rpc
