#include "net/rpc/outbox.h"

#include <algorithm>

#include "core/portable.h"

namespace tercet::rpc {
namespace {

/// A part is encrypted, decrypted and copied out as a whole, so smaller ones overlap better.
constexpr std::size_t kLargestFrame = 256 << 10;

/// Appends `whole`, which has one piece, as frames that give each lane the same load.
void split(const Frame& whole, std::size_t lanes, std::deque<Frame>& queue) {
  const SharedBytes& bytes = whole.payload.front();
  const std::size_t turns = divide_up(bytes.size, lanes * kLargestFrame);
  const std::size_t step = divide_up(bytes.size, std::min(lanes * turns, bytes.size / kLeastPart));
  for (std::size_t offset = 0; offset < bytes.size; offset += step) {
    Frame& part = queue.emplace_back(whole);
    part.offset = offset;
    part.payload = {{{bytes.data, bytes.data.get() + offset}, std::min(step, bytes.size - offset)}};
  }
}

}  // namespace

bool Outbox::serves(const Lane& lane, bool express) const {
  return lane.call != nullptr && lane.instance == instance_ && lane.express == express;
}

std::size_t Outbox::bulk_lanes() const {
  return std::ranges::count_if(lanes_, [this](const auto& lane) { return serves(*lane, false); });
}

bool Outbox::is_open() const {
  const std::lock_guard lock(mutex_);
  return bulk_lanes() > 0;
}

void Outbox::address(std::uint64_t instance) {
  const std::lock_guard lock(mutex_);
  instance_ = instance;
  wake_writers(lanes_.size());
}

bool Outbox::send(Frame frame) {
  std::unique_lock lock(mutex_);
  const std::size_t lanes = bulk_lanes();
  if (lanes == 0) return false;
  const auto express = std::ranges::find_if(lanes_, [this](const auto& lane) { return serves(*lane, true); });
  if (total_size(frame.payload) <= kSmallFrame && express != lanes_.end() && !(*express)->busy) {
    write_now(**express, frame, lock);
  } else {
    enqueue(std::move(frame), lanes);
  }
  return true;
}

void Outbox::write_now(Lane& lane, const Frame& frame, std::unique_lock<std::mutex>& lock) {
  Stream& call = *lane.call;
  const auto release = [&] {
    lock.lock();
    lane.busy = false;
    if (lane.call == nullptr) lane.changed.notify_one();
  };
  lane.busy = true;
  lock.unlock();
  try {
    call.write(encode_frame(frame));  // It fails only with the lane, which control() sees and reports.
  } catch (...) {
    release();
    throw;
  }
  release();
}

void Outbox::enqueue(Frame frame, std::size_t lanes) {
  auto queue =
      std::ranges::find_if(queues_, [&](const auto& each) { return each.front().session == frame.session; });
  if (queue == queues_.end()) queue = queues_.emplace(queues_.end());
  const std::size_t before = queue->size();
  if (frame.kind != Frame::Kind::data) {
    queue->push_front(std::move(frame));
  } else if (total_size(frame.payload) <= kSmallFrame) {
    queue->push_back(std::move(frame));
  } else {
    split(frame, lanes, *queue);
  }
  wake_writers(queue->size() - before);
}

void Outbox::wake_writers(std::size_t count) {
  for (const std::shared_ptr<Lane>& lane : lanes_) {
    if (count == 0) return;
    if (lane->busy || !serves(*lane, false)) continue;
    lane->busy = true;
    lane->changed.notify_one();
    --count;
  }
}

Frame Outbox::dequeue() {
  Frame frame = std::move(queues_.front().front());
  queues_.front().pop_front();
  if (queues_.front().empty()) {
    queues_.pop_front();
  } else {
    queues_.splice(queues_.end(), queues_, queues_.begin());
  }
  return frame;
}

void Outbox::write_queued(Lane& lane, Stream& call) {
  std::unique_lock lock(mutex_);
  while (lane.call != nullptr) {
    while (serves(lane, false) && !queues_.empty()) {
      Frame frame = dequeue();
      lock.unlock();
      call.write(encode_frame(frame));
      frame.payload.clear();
      lock.lock();
    }
    lane.busy = false;
    // Other threads write to the express lane, whose call must outlast their writes.
    lane.changed.wait(lock, [&] {
      return lane.express ? lane.call == nullptr && !lane.busy : lane.call == nullptr || lane.busy;
    });
  }
}

void Outbox::forget(const std::string& session) {
  const std::lock_guard lock(mutex_);
  for (std::deque<Frame>& queue : queues_) {
    if (queue.front().session != session) continue;
    std::erase_if(queue, [](const Frame& frame) { return frame.kind == Frame::Kind::data; });
  }
  queues_.remove_if([](const auto& queue) { return queue.empty(); });
}

bool Outbox::control(Stream& call, std::uint64_t lane, std::uint64_t instance, const Pieces& greeting) {
  const auto added = std::make_shared<Lane>();
  added->id = lane;
  added->instance = instance;
  {
    const std::lock_guard lock(mutex_);
    lanes_.push_front(added);
  }
  try {
    Pieces handover;
    return close(added, call.write(greeting) && call.read(handover));
  } catch (const std::bad_alloc&) {
    return close(added, false);
  }
}

bool Outbox::close(const std::shared_ptr<Lane>& lane, bool handed_over) {
  const std::lock_guard lock(mutex_);
  lanes_.remove(lane);
  lane->call = nullptr;
  lane->changed.notify_one();
  const bool broke = lane->fed && !handed_over;
  if (broke) queues_.clear();
  if (!queues_.empty()) wake_writers(1);  // This lane may have been woken for those frames.
  return broke;
}

void Outbox::feed(Stream& call, std::uint64_t lane, bool express, const Pieces& greeting,
                  const std::function<void()>& opened) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Lane> own;  // close() may take it off the list at any time.
  for (const std::shared_ptr<Lane>& each : lanes_) {
    if (each->id == lane && !each->fed) own = each;
  }
  if (!own) fail(ErrorKind::unavailable, "the link was closed while it was being opened");
  // The lane counts before its caller hears so, and may hand an older one over.
  own->call = &call;
  own->express = express;
  own->fed = own->busy = true;
  lock.unlock();
  try {
    opened();
    call.write(greeting);
    write_queued(*own, call);
  } catch (...) {
    lock.lock();
    own->call = nullptr;  // The caller now ends the control call.
    throw;
  }
}

}  // namespace tercet::rpc
