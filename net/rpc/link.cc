#include "net/rpc/link.h"

#include <algorithm>
#include <random>

#include "net/rpc/frame.h"
#include "net/rpc/link.pb.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kFirstPause = 25ms;
constexpr std::chrono::milliseconds kLongestPause = 1s;

LinkError lost(const Connection& connection, const char* how) {
  return {Fault::network, ErrorKind::unavailable,
          concat(connection.endpoint().text(), " is unavailable: ", how)};
}

/// The instance that has accepted the call, unless that has ended.
std::optional<std::uint64_t> await_acceptance(PolledCall& call) try {
  Pieces message;
  PolledCall::Result result = PolledCall::Result::nothing;
  while (result == PolledCall::Result::nothing) result = call.read(message, 1h);
  if (result == PolledCall::Result::ended) return std::nullopt;
  return decode_frame(std::move(message)).sequence;
} catch (const Error&) {
  call.cancel();
  return std::nullopt;
}

void hand_over(PolledCall& control) {
  control.write_last(encode(v1::LaneCall()));
}

}  // namespace

std::uint64_t draw_id() {
  std::random_device random;
  return std::uniform_int_distribution<std::uint64_t>(1)(random);
}

Link::Link(Options options)
    : options_(std::move(options)),
      lanes_(1 + options_.lanes),
      problem_(lost(options_.dial(), "it has not answered yet")) {
  for (Lane& lane : lanes_)
    keepers_.emplace_back([this, &lane](const std::stop_token& stop) { keep_up(lane, stop); });
}

Link::~Link() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (std::jthread& keeper : keepers_) keeper.request_stop();
  retry_.notify_all();
}

std::optional<LinkError> Link::problem() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(lanes_, &Lane::up) ? std::nullopt : std::optional(problem_);
}

bool Link::has_failed() const {
  const std::lock_guard lock(mutex_);
  return has_failed_;
}

std::uint64_t Link::peer_instance() const {
  const std::lock_guard lock(mutex_);
  return peer_instance_;
}

std::shared_ptr<SharedReader> Link::express() const {
  const std::lock_guard lock(mutex_);
  return lanes_.front().reader;
}

bool Link::reaches_only(const Identity& peer) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::all_of(
      lanes_, [&](const Lane& lane) { return !lane.up() || lane.peer.fingerprint == peer.fingerprint; });
}

void Link::cut_unless(const Accepts& accepts) {
  const std::lock_guard lock(mutex_);
  for (const Lane& lane : lanes_) {
    if (lane.up() && !accepts(lane.peer.certificate)) lane.reader->cancel();
  }
}

void Link::retire() {
  const std::lock_guard lock(mutex_);
  retiring_ = true;
  for (const Lane& lane : lanes_) {
    if (lane.up()) hand_over(*lane.control);
  }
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

/// Reads an accepted lane until it ends.
void Link::carry(Lane& lane, const Connection& connection, std::uint64_t peer_instance, PolledCall& control,
                 const std::shared_ptr<PolledCall>& frames) {
  const auto reader = std::make_shared<SharedReader>(frames, options_.deliver);
  Identity peer = read_identity(connection.certificate());
  std::unique_lock lock(mutex_);
  lane = {&control, reader, std::move(peer)};
  peer_instance_ = peer_instance;
  if (retiring_) hand_over(control);
  lock.unlock();
  if (!problem()) options_.changed();
  reader->read_to_end();
  lock.lock();
  lane = {};
  problem_ = lost(connection, "the connection to it broke");
}

/// Dials once, and returns when that lane has ended. True if the peer had accepted it.
bool Link::attempt(Lane& lane, const std::stop_token& stop) {
  const Connection connection = options_.dial();
  v1::LaneCall request;
  request.set_lane(draw_id());
  request.set_instance(options_.instance);
  const auto open = [&](v1::LaneCall::Purpose purpose) -> std::shared_ptr<PolledCall> {
    request.set_purpose(purpose);
    return connection.polled_call(kLinkMethod, encode(request), stop);
  };
  const std::shared_ptr<PolledCall> control = open(v1::LaneCall::CONTROL);
  std::shared_ptr<PolledCall> call = control;
  std::optional<std::uint64_t> peer_instance = await_acceptance(*call);
  if (peer_instance) {
    call = open(&lane == &lanes_.front() ? v1::LaneCall::EXPRESS : v1::LaneCall::BULK);
    peer_instance = await_acceptance(*call);
  }
  const bool accepted = peer_instance.has_value();
  if (accepted) carry(lane, connection, *peer_instance, *control, call);
  std::optional<LinkError> failure;
  try {
    call->finish();
  } catch (const Error& error) {
    // Even a rejected certificate only means, to this party's clients, that the cluster is not there.
    failure.emplace(fault_of(error), ErrorKind::unavailable, error.what());
  }

  std::unique_lock lock(mutex_);
  if (stopping_ || (retiring_ && !failure)) return accepted;
  const LinkError problem = problem_ = failure.value_or(lost(connection, "it closed the connection"));
  has_failed_ = true;
  lock.unlock();
  if (accepted) options_.lost(problem);
  options_.changed();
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
