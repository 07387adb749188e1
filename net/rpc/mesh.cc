#include "net/rpc/mesh.h"

#include <sched.h>

#include <utility>

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

/// How long the id of a session that is over stays taken.
constexpr auto kRemembered = 60s;
constexpr std::size_t kMostEntries = 1 << 18;

}  // namespace

std::chrono::microseconds affordable_spin_time() {
  constexpr int kEnoughCores = 8;
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) >= kEnoughCores ? 500us : 0us;
}

Mesh::Mesh(MeshOptions options) : options_(std::move(options)) {
  const std::lock_guard lock(mutex_);  // The links' threads report at once.
  for (const int peer : peers()) {
    links_.at(peer) = std::make_unique<Link>(
        options_.parties.at(peer), options_.credentials, options_.connections,
        Link::Events{[this, peer] { report(peer); }, [this](const Error& error) { fail_all(error); }});
  }
  sweeper_ = std::jthread([this](const std::stop_token& stop) { sweep(stop); });
}

Mesh::~Mesh() {
  sweeper_ = {};
  std::unique_lock lock(mutex_);
  const auto links = std::move(links_);
  lock.unlock();  // The links' threads may still report until they are joined.
}

std::array<int, 2> Mesh::peers() const {
  return {(options_.self + 1) % kParties, (options_.self + 2) % kParties};
}

Endpoint Mesh::endpoint(int party) const {
  return options_.parties.at(party);
}

Connection Mesh::dial(int peer) const {
  return {endpoint(peer), options_.credentials};
}

Method Mesh::method() {
  return {kLinkMethod, [this](ServerCall& call) { serve(call); }};
}

std::optional<Error> Mesh::problem(int peer) const {
  if (auto problem = links_.at(peer)->problem()) return problem;
  if (incoming_.at(peer) > 0) return std::nullopt;
  return Error(ErrorKind::unavailable, options_.parties.at(peer).text() +
                                           " is unavailable: it answers, but has not connected back. Check "
                                           "the addresses and trust files in its party.toml.");
}

void Mesh::report(int peer) {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
  if (!options_.log || !links_.at(peer)) return;
  const std::optional<Error> problem = links_.at(peer)->problem();
  const std::string state = problem ? problem->what() : "linked to " + options_.parties.at(peer).text();
  if (std::exchange(reported_.at(peer), state) != state) options_.log(state);
}

std::optional<Error> Mesh::await_peers(std::chrono::milliseconds patience) {
  std::optional<Error> found;
  const auto linked = [&] {
    found = problem(peers()[0]);
    if (!found) found = problem(peers()[1]);
    return !found;
  };
  std::unique_lock lock(mutex_);
  if (linked()) return found;
  for (const int peer : peers()) links_.at(peer)->hurry();
  changed_.wait_for(lock, patience, linked);
  return found;
}

void Mesh::announce_stop() {
  fail_all(Error(ErrorKind::unavailable,
                 options_.parties.at(options_.self).text() + " is unavailable: it is stopping"));
}

void Mesh::serve(ServerCall& call) {
  const std::optional<int> claimed = call.caller().party;
  if (!claimed || *claimed == options_.self) {
    fail(ErrorKind::refused, "only the other two parties may open a link, and the certificate of \"",
         call.caller().name, "\" is not one of theirs");
  }
  const int from = *claimed;
  const auto count = [&](int change) {
    const std::lock_guard lock(mutex_);
    incoming_.at(from) += change;
    changed_.notify_all();
  };
  const auto hang_up = [&] {
    count(-1);
    fail_all(Error(ErrorKind::unavailable, options_.parties.at(from).text() +
                                               " is unavailable: it closed the connection. Check that its "
                                               "mpc-party is running and can be reached."));
  };

  count(1);
  links_.at(from)->hurry();
  try {
    call.write({});
    for (Pieces pieces; call.read(pieces);) deliver(from, decode_frame(std::exchange(pieces, {})));
  } catch (const std::exception& thrown) {
    // A malformed frame names no session, so it fails them all.
    const Error error = attribute(options_.self, thrown);
    if (error.kind() == ErrorKind::cheating)
      fail_all(Error(error.kind(), concat(error.what(), " from party ", from)));
    hang_up();
    throw;
  }
  hang_up();
}

void Mesh::deliver(int from, Frame frame) {
  const std::string session = frame.session;
  if (frame.kind == Frame::Kind::abort) {
    for (const int peer : peers()) links_.at(peer)->forget(session);
  }

  std::unique_lock lock(mutex_);
  if (!sessions_.contains(session)) {
    if (sessions_.size() >= kMostEntries) fail(ErrorKind::refused, "too many sessions were opened");
    sessions_[session] = {.inbox = std::make_shared<Inbox>(), .expiry = Clock::now() + options_.join_time};
  }
  Entry& entry = sessions_.at(session);
  const std::shared_ptr<Inbox> inbox = entry.inbox;
  if (!inbox) return;
  bool too_much = false;
  if (!entry.running && frame.kind == Frame::Kind::data) {
    entry.early_bytes += frame.footprint();
    early_bytes_ += frame.footprint();
    too_much = early_bytes_ > options_.most_early;
    if (too_much) retire(entry);
  }
  lock.unlock();

  if (too_much || inbox->put(from, std::move(frame)) > options_.most_held) {
    const Error error(ErrorKind::refused, concat("party ", options_.self, ": too much data is waiting for ",
                                                 "this request. Send fewer records at once."));
    abort_at_peers(session, inbox->fail(error));
  }
}

void Mesh::fail_all(const Error& error) {
  const std::lock_guard lock(mutex_);
  for (const auto& [session, entry] : sessions_) {
    if (entry.inbox) entry.inbox->fail(error);
  }
}

std::shared_ptr<Inbox> Mesh::begin(const std::string& session) {
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = sessions_.try_emplace(session);
  Entry& entry = place->second;
  if (is_new) entry.inbox = std::make_shared<Inbox>();
  if (entry.running || !entry.inbox) {
    fail(ErrorKind::refused, "this session is running or over already. Send the request under a new id.");
  }
  entry.running = true;
  early_bytes_ -= std::exchange(entry.early_bytes, 0);
  return entry.inbox;
}

void Mesh::end(const std::string& session) {
  const std::lock_guard lock(mutex_);
  retire(sessions_.at(session));
}

void Mesh::retire(Entry& entry) {
  early_bytes_ -= entry.early_bytes;
  entry = {.expiry = Clock::now() + kRemembered};
}

void Mesh::send(int to, Frame frame) {
  Link& link = *links_.at(to);
  if (link.send(std::move(frame))) return;
  throw link.problem().value_or(
      Error(ErrorKind::unavailable,
            options_.parties.at(to).text() + " is unavailable: the connection to it broke"));
}

void Mesh::abort_at_peers(const std::string& session, const Error& error) {
  for (const int peer : peers()) {
    links_.at(peer)->forget(session);
    links_.at(peer)->send(Frame::abort(session, error));  // A peer that is cut off finds out by itself.
  }
}

void Mesh::sweep(const std::stop_token& stop) {
  const auto period = std::min<std::chrono::milliseconds>(1s, options_.join_time);
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) {
    const Clock::time_point now = Clock::now();
    const auto expired = [&](const Entry& entry) { return !entry.running && entry.expiry <= now; };
    std::erase_if(sessions_, [&](const auto& each) { return expired(each.second) && !each.second.inbox; });
    for (auto& [session, entry] : sessions_) {
      if (expired(entry)) retire(entry);  // The peers that did start give up at about the same time.
    }
  }
}

}  // namespace tercet::rpc
