#include "net/rpc/session.h"

#include <algorithm>
#include <utility>

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kCheckPeriod = 100ms;

/// Long enough for a peer that has just restarted to be dialled again.
constexpr std::chrono::milliseconds kLinkPatience = 2s;

}  // namespace

Session::Session(Mesh& mesh, std::string id, std::function<bool()> cancelled)
    : mesh_(mesh), id_(std::move(id)), cancelled_(std::move(cancelled)), next_check_(start_ + kCheckPeriod) {
  if (const std::optional<Error> problem = mesh_.await_peers(kLinkPatience)) throw Error(*problem);
  inbox_ = mesh_.begin(id_);
  try {
    for (const int peer : mesh_.peers()) mesh_.send(peer, {.kind = Frame::Kind::open, .session = id_});
  } catch (const Error& error) {
    inbox_->fail(error);
  }
}

Session::~Session() {
  if (!over_) abort(Error(ErrorKind::internal, "it left the request unfinished"));
  mesh_.end(id_);
}

void Session::check() {
  const Mesh::Clock::time_point now = Mesh::Clock::now();
  inbox_->wait_for(0ms, [&](const Inbox::Senders& senders) {
    for (const int peer : mesh_.peers()) {
      if (senders.at(peer).joined || now - start_ < mesh_.options_.join_time) continue;
      fail(ErrorKind::unavailable, mesh_.options_.parties.at(peer).text(),
           " did not get the request in time");
    }
    return true;
  });
  if (now < next_check_) return;
  next_check_ = now + kCheckPeriod;
  if (cancelled_ && cancelled_()) {
    fail(ErrorKind::unavailable, mesh_.options_.parties.at(mesh_.options_.self).text(),
         " lost its connection to the client, or is stopping");
  }
}

template <class Ready>
void Session::wait(int peer, Ready ready) {
  const Mesh::Clock::time_point start = Mesh::Clock::now();
  const auto peer_ready = [&](Inbox::Senders& senders) { return ready(senders.at(peer)); };
  check();
  for (bool changed = true; changed;) {
    const std::uint64_t seen = inbox_->changes();
    if (inbox_->wait_for(0ms, peer_ready)) return;
    changed = inbox_->spin(seen, start + mesh_.options_.spin_time);
  }
  while (!inbox_->wait_for(kCheckPeriod, peer_ready)) {
    check();
    if (Mesh::Clock::now() > start + mesh_.options_.stall_time) {
      fail(ErrorKind::unavailable, mesh_.options_.parties.at(peer).text(),
           " is running, but has stopped working on the request");
    }
  }
}

void Session::send(int to, SharedBytes message, std::uint32_t round) {
  ensure(to != mesh_.options_.self, "a party cannot send to itself");
  check();
  Counters& counters = counters_.at(to);
  counters.sent_bytes += message.size;
  mesh_.send(to, {.kind = Frame::Kind::data,
                  .session = id_,
                  .sequence = counters.sent_messages++,
                  .size = message.size,
                  .round = round,
                  .payload = {std::move(message)}});
}

/// The frame at `offset` in the next message.
Frame Session::take(int from, std::uint64_t offset) {
  const std::uint64_t sequence = counters_.at(from).taken_messages;
  Frame frame;
  wait(from, [&](Inbox::Sender& sender) {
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

std::uint32_t Session::receive(int from, std::span<std::byte> message) {
  Counters& counters = counters_.at(from);
  std::uint32_t round = 0;
  std::size_t filled = 0;
  do {
    const Frame frame = take(from, filled);
    const std::size_t size = total_size(frame.payload);
    if (frame.size != message.size() || size > message.size() - filled) {
      fail(ErrorKind::cheating, "party ", from, " sent ", frame.size, " bytes where ", message.size(),
           " were expected. Run the same version of Tercet everywhere.");
    }
    for (const SharedBytes& piece : frame.payload) {
      std::copy_n(piece.data.get(), piece.size, message.data() + filled);
      filled += piece.size;
    }
    round = frame.round;
    counters.taken_bytes += size;
    if (counters.taken_bytes - counters.credited_bytes > mesh_.options_.backlog / 8) {
      counters.credited_bytes = counters.taken_bytes;
      mesh_.send(from, {.kind = Frame::Kind::credit, .session = id_, .size = counters.taken_bytes});
    }
  } while (filled < message.size());
  ++counters.taken_messages;
  return round;
}

void Session::throttle(int to) {
  wait(to, [&](const Inbox::Sender& peer) {
    return peer.messages || counters_.at(to).sent_bytes <= peer.credit + mesh_.options_.backlog;
  });
}

void Session::finish() {
  for (const int peer : mesh_.peers()) {
    mesh_.send(peer,
               {.kind = Frame::Kind::close, .session = id_, .sequence = counters_.at(peer).sent_messages});
  }
  over_ = true;
}

Error Session::abort(const std::exception& error) {
  const Error own = attribute(mesh_.options_.self, error);
  Error first = inbox_->fail(own);
  // A cheater must not hide a failed check by being the first to give up.
  if (own.kind() == ErrorKind::cheating && first.kind() != ErrorKind::cheating) first = own;
  if (!std::exchange(over_, true)) mesh_.abort_at_peers(id_, first);
  return first;
}

}  // namespace tercet::rpc
