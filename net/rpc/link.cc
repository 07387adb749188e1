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

}  // namespace

Link::Link(Endpoint peer, Credentials credentials, int lanes, Events events)
    : peer_(std::move(peer)),
      credentials_(std::move(credentials)),
      events_(std::move(events)),
      lanes_(lanes),
      problem_(ErrorKind::unavailable, peer_.text() + " is unavailable: it has not answered yet") {
  for (Lane& lane : lanes_) keepers_.emplace_back([this, &lane] { keep_up(lane); });
}

Link::~Link() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (Lane& lane : lanes_) {
    if (lane.call != nullptr) lane.call->cancel();
  }
  retry_.notify_all();
}

bool Link::all_up() const {
  return std::all_of(lanes_.begin(), lanes_.end(), [](const Lane& lane) { return lane.up; });
}

std::optional<Error> Link::problem() const {
  const std::lock_guard lock(mutex_);
  return all_up() ? std::nullopt : std::optional(problem_);
}

void Link::hurry() {
  const std::lock_guard lock(mutex_);
  ++hurried_;
  retry_.notify_all();
}

bool Link::send(Frame frame) {
  const bool small = total_size(frame.payload) <= kSmallFrame;
  std::unique_lock lock(mutex_);
  if (!all_up()) return false;
  const auto idle = std::find_if(lanes_.begin(), lanes_.end(), [](const Lane& lane) { return !lane.busy; });
  if (small && queues_.empty() && idle != lanes_.end()) {
    write(*idle, std::move(frame), lock);
    if (!queues_.empty() || !idle->up) work_.notify_all();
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
    work_.wait(lock, [&] { return !lane.busy && (!lane.up || !queues_.empty()); });
    if (!lane.up) return;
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
void Link::carry(Lane& lane, Call& call) {
  const auto set_up = [&](bool up) {
    const std::lock_guard lock(mutex_);
    lane.up = up;
    if (up) return;
    problem_ = Error(ErrorKind::unavailable, peer_.text() + " is unavailable: the connection to it broke");
    queues_.clear();
    work_.notify_all();
  };
  set_up(true);
  if (!problem()) events_.changed();
  const std::jthread writer([&] { drain_queue(lane); });
  for (Pieces ignored; call.read(ignored);) {
  }
  set_up(false);
}

void Link::keep_up(Lane& lane) {
  for (auto pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    std::unique_lock lock(mutex_);
    const std::uint64_t hurried = hurried_;
    lock.unlock();
    const std::unique_ptr<Call> call = Connection(peer_, credentials_).call(kLinkMethod);
    lock.lock();
    if (stopping_) return;
    lane.call = call.get();
    lock.unlock();

    Pieces greeting;
    const bool accepted = call->read(greeting);
    if (accepted) carry(lane, *call);
    Error problem(ErrorKind::unavailable, peer_.text() + " is unavailable: it closed the connection");
    try {
      call->finish();
    } catch (const Error& error) {
      // Even a rejected certificate only means, to this party's clients, that the cluster is not there.
      problem = Error(ErrorKind::unavailable, error.what());
    }

    lock.lock();
    lane.call = nullptr;
    problem_ = problem;
    if (stopping_) return;
    lock.unlock();
    if (accepted) {
      events_.lost(problem);
      pause = kFirstPause;
    }
    events_.changed();
    lock.lock();
    retry_.wait_for(lock, pause, [&] { return stopping_ || hurried_ != hurried; });
    if (stopping_) return;
  }
}

}  // namespace tercet::rpc
