#include "net/rpc/mesh_channel.h"

#include <algorithm>
#include <utility>

#include "net/rpc/outbox.h"
#include "net/rpc/route.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kCheckPeriod = 100ms;

/// Long enough for a peer that has just restarted to be dialled again.
constexpr std::chrono::milliseconds kLinkPatience = 2s;

constexpr std::chrono::milliseconds kSignPeriod = 1s;

/// So that a frame's header stays short.
constexpr std::size_t kMostParts = 256;

/// Each thread copies about this much of a large message.
constexpr std::size_t kCopyBytes = 128 << 10;

void copy_pieces(ThreadPool& threads, const Pieces& pieces, std::span<std::byte> to) {
  threads.for_each(to.size(), kCopyBytes, [&](std::size_t begin, std::size_t end) {
    std::size_t start = 0;
    for (auto piece = pieces.begin(); start < end; start += piece++->size) {
      const std::size_t first = std::max(begin, start);
      const std::size_t last = std::min(end, start + piece->size);
      if (first < last) std::copy_n(piece->data.get() + (first - start), last - first, to.data() + first);
    }
  });
}

int third_party(int one, int other) {
  return 0 + 1 + 2 - one - other;
}

}  // namespace

MeshChannel::MeshChannel(Mesh& mesh, std::string id, std::function<bool()> cancelled)
    : mesh_(mesh), id_(std::move(id)), cancelled_(std::move(cancelled)), next_check_(start_ + kCheckPeriod) {
  if (const std::optional<Error> problem = mesh_.await_peers(kLinkPatience)) throw Error(*problem);
  inbox_ = mesh_.begin(id_);
  try {
    for (const int peer : mesh_.peers()) mesh_.send(peer, {.kind = Frame::Kind::open, .session = id_});
  } catch (const Error& error) {
    inbox_->fail(error);
  }
}

MeshChannel::~MeshChannel() {
  if (!over_) abort(Error(ErrorKind::internal, "it left the request unfinished"));
  mesh_.end(id_);
}

void MeshChannel::require_joined(int peer, const Inbox::Sender& sender,
                                 std::chrono::milliseconds patience) const {
  if (sender.joined || Mesh::Clock::now() - start_ < patience) return;
  fail(ErrorKind::unavailable, mesh_.endpoint(peer).text(), " did not get the request in time");
}

void MeshChannel::check() {
  inbox_->inspect([&](const Inbox::Senders& senders) {
    for (const int peer : mesh_.peers()) require_joined(peer, senders.at(peer), mesh_.options_.join_time);
  });
  const Mesh::Clock::time_point now = Mesh::Clock::now();
  if (now < next_check_) return;
  next_check_ = now + kCheckPeriod;
  if (cancelled_ && cancelled_()) {
    fail(ErrorKind::unavailable, mesh_.endpoint(mesh_.options_.self).text(),
         " lost its connection to the client, or is stopping");
  }
  if (!over_) answer_waiters();
}

void MeshChannel::answer_waiters() {
  for (const int peer : mesh_.peers()) {
    const bool asks =
        inbox_->inspect([&](Inbox::Senders& senders) { return std::exchange(senders.at(peer).asks, false); });
    if (asks) mesh_.send(peer, {.kind = Frame::Kind::alive, .session = id_});
  }
}

void MeshChannel::announce_wait(int peer, std::optional<std::uint64_t> message) {
  for (const int to : mesh_.peers()) {
    if (!mesh_.outboxes_.at(to)->is_open()) continue;
    mesh_.send(to, {.kind = Frame::Kind::waiting,
                    .session = id_,
                    .sequence = message.value_or(0),
                    .size = counters_.at(to).sent_messages,
                    .offset = counters_.at(third_party(mesh_.options_.self, to)).sent_messages,
                    .round = static_cast<std::uint32_t>(message ? peer : kParties)});
  }
}

/// Whether `peer` waits, by itself or through the third party, for a message that this party has not sent.
/// Old reports do no harm: a party that waited for something which was never sent is waiting still.
bool MeshChannel::waits_in_a_circle(int peer, std::uint64_t message, const Inbox::Senders& senders) const {
  const int self = mesh_.options_.self;
  const int third = third_party(self, peer);
  const auto waits_for_us = [&](int party) {
    const Inbox::Wait& wait = senders.at(party).wait;
    return std::cmp_equal(wait.on, self) && counters_.at(party).sent_messages <= wait.message;
  };
  const Inbox::Wait& wait = senders.at(peer).wait;
  if (wait.sent_here > message) return false;
  return waits_for_us(peer) || (std::cmp_equal(wait.on, third) && waits_for_us(third) &&
                                senders.at(third).wait.sent_to_third <= wait.message);
}

template <class Ready>
void MeshChannel::wait(int peer, std::optional<std::uint64_t> message, bool spins, Ready ready) {
  const auto peer_ready = [&] {
    return inbox_->inspect([&](Inbox::Senders& senders) { return ready(senders.at(peer)); });
  };
  check();
  if (peer_ready()) return;
  const Mesh::Clock::time_point start = Mesh::Clock::now();
  if (const std::shared_ptr<SharedReader> express = mesh_.routes_.at(peer)->express()) {
    const SharedReader::Patience patience = {spins ? start + mesh_.options_.spin_time : start,
                                             start + kCheckPeriod};
    if (express->await(inbox_->wakeup(peer), patience, std::ref(peer_ready))) return;
  }
  wait_long(peer, message, start, std::ref(peer_ready));
}

/// Leaves the reading to other threads, and watches for signs that the wait is hopeless.
void MeshChannel::wait_long(int peer, std::optional<std::uint64_t> message, Mesh::Clock::time_point start,
                            const std::function<bool()>& ready) {
  const SessionPatience& patience = mesh_.options_.patience;
  Wakeup& wakeup = inbox_->wakeup(peer);
  Mesh::Clock::time_point last_sign = start;
  Mesh::Clock::time_point announced = start;
  std::uint64_t frames = 0;
  for (std::uint64_t seen = wakeup.count(); !ready(); seen = wakeup.count()) {
    inbox_->inspect([&](const Inbox::Senders& senders) {
      if (std::exchange(frames, senders.at(peer).frames) != senders.at(peer).frames)
        last_sign = Mesh::Clock::now();
      if (message && waits_in_a_circle(peer, *message, senders)) {
        fail(ErrorKind::unavailable, "the parties are waiting for each other, so one has withheld a message");
      }
    });
    check();
    const Mesh::Clock::time_point now = Mesh::Clock::now();
    if (now > announced + std::min(kSignPeriod, patience.stall / 8)) {
      announced = now;
      announce_wait(peer, message);
    }
    const bool stalled = now > last_sign + patience.stall;
    if (stalled || now > start + patience.wait) {
      fail(ErrorKind::unavailable, mesh_.endpoint(peer).text(),
           " is running, but has stopped working on the request. ", "If it is only slow, raise ",
           stalled ? "stall_seconds" : "wait_seconds", " in party ", mesh_.options_.self, "'s [transport].");
    }
    wakeup.sleep(seen, now + kCheckPeriod);
  }
}

void MeshChannel::await_others(std::chrono::milliseconds patience) {
  for (const int peer : mesh_.peers()) {
    wait(peer, std::nullopt, /*spins=*/true, [&](const Inbox::Sender& sender) {
      require_joined(peer, sender, patience);
      return sender.joined;
    });
  }
}

void MeshChannel::send(int to, SharedBytes message, std::uint32_t round) {
  ensure(to != mesh_.options_.self, "a party cannot send to itself");
  check();
  Counters& counters = counters_.at(to);
  counters.sent_bytes += message.size;
  Frame& bundle = bundles_.at(to);
  if (bundle.size + message.size > kSmallFrame || bundle.round != round || bundle.parts.size() == kMostParts)
    send_bundle(to);
  if (bundle.parts.empty())
    bundle = {.kind = Frame::Kind::data, .session = id_, .sequence = counters.sent_messages, .round = round};
  ++counters.sent_messages;
  bundle.size += message.size;
  bundle.parts.push_back(static_cast<std::uint32_t>(message.size));
  bundle.payload.push_back(std::move(message));
  if (!bundling_ || bundle.size > kSmallFrame) send_bundle(to);
}

void MeshChannel::bundle(const std::function<void()>& sends) {
  bundling_ = true;
  sends();
  bundling_ = false;
  for (const int peer : mesh_.peers()) send_bundle(peer);
}

void MeshChannel::send_bundle(int to) {
  Frame frame = std::exchange(bundles_.at(to), {});
  if (frame.parts.empty()) return;
  if (frame.parts.size() == 1) frame.parts.clear();
  mesh_.send(to, std::move(frame));
}

/// The frame at `offset` in the next message, which should have `size` bytes.
Frame MeshChannel::take(int from, std::size_t size, std::uint64_t offset) {
  const std::uint64_t sequence = counters_.at(from).taken_messages;
  Frame frame;
  // Spinning would only slow the threads that bring a large message.
  wait(from, sequence, /*spins=*/size <= kSmallFrame, [&](Inbox::Sender& sender) {
    if (sender.messages && sequence >= *sender.messages) {
      fail(ErrorKind::cheating, "party ", from, " finished without sending a message that was expected");
    }
    auto found = sender.data.extract({sequence, offset});
    if (found.empty()) return false;
    frame = std::move(found.mapped());
    sender.held -= frame.footprint();
    return true;
  });
  return frame;
}

std::uint32_t MeshChannel::receive(int from, std::span<std::byte> message) {
  Counters& counters = counters_.at(from);
  std::uint32_t round = 0;
  std::size_t filled = 0;
  Pieces pieces;
  do {
    const Frame frame = take(from, message.size(), filled);
    const std::size_t size = total_size(frame.payload);
    if (frame.size != message.size() || size > message.size() - filled) {
      fail(ErrorKind::cheating, "party ", from, " sent ", frame.size, " bytes where ", message.size(),
           " were expected");
    }
    pieces.insert(pieces.end(), frame.payload.begin(), frame.payload.end());
    filled += size;
    round = frame.round;
    counters.taken_bytes += size;
    if (counters.taken_bytes - counters.credited_bytes > mesh_.options_.backlog / 8) {
      counters.credited_bytes = counters.taken_bytes;
      mesh_.send(from, {.kind = Frame::Kind::credit, .session = id_, .size = counters.taken_bytes});
    }
  } while (filled < message.size());
  copy_pieces(mesh_.copiers_, pieces, message);
  ++counters.taken_messages;
  return round;
}

void MeshChannel::throttle(int to) {
  wait(to, std::nullopt, /*spins=*/false, [&](const Inbox::Sender& peer) {
    return peer.messages || counters_.at(to).sent_bytes <= peer.credit + mesh_.options_.backlog;
  });
}

void MeshChannel::finish() {
  for (const int peer : mesh_.peers()) {
    mesh_.send(peer,
               {.kind = Frame::Kind::close, .session = id_, .sequence = counters_.at(peer).sent_messages});
  }
  over_ = true;
}

Error MeshChannel::abort(const std::exception& error) {
  const Error own = attribute(mesh_.options_.self, error);
  Error first = inbox_->fail(own);
  // A cheater must not hide a failed check by being the first to give up.
  if (own.kind() == ErrorKind::cheating && first.kind() != ErrorKind::cheating) first = own;
  if (!std::exchange(over_, true)) mesh_.abort_at_peers(id_, first);
  return first;
}

}  // namespace tercet::rpc
