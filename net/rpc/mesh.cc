#include "net/rpc/mesh.h"

#include <algorithm>
#include <utility>

#include "core/machine.h"
#include "net/rpc/inbox.h"
#include "net/rpc/link.pb.h"
#include "net/rpc/outbox.h"
#include "net/rpc/route.h"

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;

/// How long the id of a session that is over stays taken.
constexpr auto kRemembered = 60s;
/// And how much longer while a peer has not finished it. One that never says so must not fill the table.
constexpr auto kAwaitedClose = 240s;
constexpr std::size_t kMostEntries = 1 << 18;

/// A peer that answers pings, but does not read, must not hold the thread that writes to it for ever.
constexpr auto kLongestWrite = 5min;

}  // namespace

std::chrono::microseconds affordable_spin_time() {
  constexpr std::size_t kEnoughCores = 8;
  return usable_cores() >= kEnoughCores ? 3000us : 0us;
}

Mesh::Mesh(MeshOptions options)
    : options_(std::move(options)),
      instance_(draw_id()),
      gate_({options_.credentials, options_.parties, "", options_.roster}) {
  prefer_separate_polling(options_.server_limits);
  for (const int peer : peers()) outboxes_.at(peer) = std::make_unique<Outbox>();
  const std::lock_guard lock(mutex_);  // The links' threads report at once.
  for (const int peer : peers()) {
    routes_.at(peer) =
        std::make_unique<Route>(Link::Options{.dial = [this, peer] { return dial(peer); },
                                              .lanes = options_.connections,
                                              .instance = instance_,
                                              .deliver = std::bind_front(&Mesh::receive, this, peer),
                                              .changed = [this, peer] { report(peer); },
                                              .lost = std::bind_front(&Mesh::fail_all, this)});
  }
  sweeper_ = std::jthread([this](const std::stop_token& stop) { sweep(stop); });
}

Mesh::~Mesh() {
  sweeper_ = {};
  std::unique_lock lock(mutex_);
  const auto routes = std::move(routes_);
  lock.unlock();  // The links' threads may still report until they are joined.
}

std::array<int, 2> Mesh::peers() const {
  return {(options_.self + 1) % kParties, (options_.self + 2) % kParties};
}

Endpoint Mesh::endpoint(int party) const {
  return gate_.trust()->endpoint(party);
}

Connection Mesh::dial(int peer) const {
  const std::shared_ptr<const Trust> trust = gate_.trust();
  return {trust->endpoint(peer), trust->credentials};
}

void Mesh::update(const Trust& trust) {
  const std::shared_ptr<const Trust> old = gate_.trust();
  gate_.update(trust);
  tend_routes();
  for (const int peer : peers()) {
    const bool moved = trust.parties.at(peer).address != old->parties.at(peer).address;
    if (moved || trust.credentials != old->credentials) routes_.at(peer)->renew();
    routes_.at(peer)->hurry();
  }
}

bool Mesh::has_settled() const {
  return std::ranges::none_of(peers(), [this](int peer) { return routes_.at(peer)->is_renewing(); });
}

void Mesh::tend_routes() {
  for (const int peer : peers()) {
    routes_.at(peer)->tend([this](const std::string& certificate) { return gate_.accepts(certificate); });
  }
}

Handler Mesh::method() {
  return {kLinkMethod, [this](ServerCall& call) { serve(call); }};
}

std::optional<LinkError> Mesh::problem(int peer) const {
  if (auto problem = routes_.at(peer)->problem()) return problem;
  if (outboxes_.at(peer)->is_open()) return std::nullopt;
  return LinkError(Fault::one_way, ErrorKind::unavailable,
                   endpoint(peer).text() +
                       " is unavailable: it answers, but has not connected back. Check "
                       "the addresses and trust files in its party.toml.");
}

LinkReport Mesh::describe(int peer) const {
  LinkReport report = {.peer = peer, .address = endpoint(peer).address};
  if (const std::optional<LinkError> found = problem(peer)) {
    report.fault = found->fault();
    report.problem = found->what();
  } else if (const std::optional<LinkError> renewal = routes_.at(peer)->renewal_problem()) {
    report.problem = concat("the link still runs on its old connections, since ", renewal->what());
  }
  return report;
}

std::array<LinkReport, 2> Mesh::links() const {
  const std::lock_guard lock(mutex_);
  return {describe(std::min(peers()[0], peers()[1])), describe(std::max(peers()[0], peers()[1]))};
}

void Mesh::report(int peer) {
  const std::lock_guard lock(mutex_);
  if (!routes_.at(peer)) return;
  outboxes_.at(peer)->address(routes_.at(peer)->peer_instance());
  changed_.notify_all();
  if (!options_.log) return;
  const LinkReport link = describe(peer);
  const bool dialled = link.problem.empty() || link.fault == Fault::one_way;
  const std::string state = dialled ? "linked to " + endpoint(peer).text() : link.problem;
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
  for (const int peer : peers()) routes_.at(peer)->hurry();
  changed_.wait_for(lock, patience, linked);
  return found;
}

bool Mesh::is_needed() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(sessions_, [](const auto& each) { return each.second.outlasts_us(); });
}

void Mesh::announce_stop() {
  fail_all(Error(ErrorKind::unavailable, endpoint(options_.self).text() + " is unavailable: it is stopping"));
}

void Mesh::serve(ServerCall& call) {
  const std::optional<int> claimed = call.caller().party;
  if (!claimed || *claimed == options_.self) {
    fail(ErrorKind::refused, "only the other two parties may open a link, and the certificate of \"",
         call.caller().name, "\" is not one of theirs");
  }
  const int from = *claimed;
  v1::LaneCall request;
  call.expect(request);
  call.limit_reads(kEndlessPatience);
  call.limit_writes(kLongestWrite);
  // Asking also makes gRPC open the call's descriptor now, and not when a write first has to wait.
  if (call.cancelled()) return;
  Outbox& outbox = *outboxes_.at(from);
  const Pieces greeting = encode_frame({.kind = Frame::Kind::accepted, .sequence = instance_});
  if (request.purpose() != v1::LaneCall::CONTROL) {
    return outbox.feed(call, request.lane(), request.purpose() == v1::LaneCall::EXPRESS, greeting, [this] {
      const std::lock_guard lock(mutex_);
      changed_.notify_all();
    });
  }

  routes_.at(from)->hurry();
  routes_.at(from)->expect(call.caller());
  if (outbox.control(call, request.lane(), request.instance(), greeting)) {
    fail_all(Error(ErrorKind::unavailable, endpoint(from).text() +
                                               " is unavailable: it closed the connection. Check that its "
                                               "mpc-party is running and can be reached."));
  }
}

bool Mesh::receive(int from, Pieces message) try {
  deliver(from, decode_frame(std::move(message)));
  return true;
} catch (const std::exception& thrown) {
  // A malformed frame names no session, so it fails them all.
  const Error cause = attribute(options_.self, thrown);
  const Error error = reworded(cause, cause.what(), " from party ", from);
  if (error.kind() == ErrorKind::cheating) {
    fail_all(error);
    if (options_.on_cheating) options_.on_cheating(error);
  } else if (options_.log) {
    options_.log(concat("dropped the link with party ", from, ": ", cause.what()));
  }
  return false;
}

void Mesh::deliver(int from, Frame frame) {
  const std::string session = frame.session;
  if (frame.kind == Frame::Kind::abort) {
    for (const int peer : peers()) outboxes_.at(peer)->forget(session);
  }

  std::unique_lock lock(mutex_);
  auto found = sessions_.find(session);
  if (found == sessions_.end()) {
    if (sessions_.size() >= kMostEntries) fail(ErrorKind::refused, "too many sessions were opened");
    const Entry early = {.inbox = std::make_shared<Inbox>(), .expiry = Clock::now() + options_.join_time};
    found = sessions_.emplace(session, early).first;
  }
  Entry& entry = found->second;
  if (frame.kind == Frame::Kind::close) entry.closed.set(from);
  if (frame.kind == Frame::Kind::abort) entry.failed = true;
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
  for (auto& [session, entry] : sessions_) {
    entry.failed = true;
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
  entry.running = entry.ran = true;
  early_bytes_ -= std::exchange(entry.early_bytes, 0);
  return entry.inbox;
}

void Mesh::end(const std::string& session) {
  const std::lock_guard lock(mutex_);
  retire(sessions_.at(session));
}

void Mesh::retire(Entry& entry) {
  early_bytes_ -= entry.early_bytes;
  entry = {
      .expiry = Clock::now() + kRemembered, .ran = entry.ran, .failed = entry.failed, .closed = entry.closed};
}

void Mesh::send(int to, Frame frame) {
  if (outboxes_.at(to)->send(std::move(frame))) return;
  if (const std::optional<LinkError> problem = routes_.at(to)->problem()) throw Error(*problem);
  fail(ErrorKind::unavailable, endpoint(to).text(), " is unavailable: the connection to it broke");
}

void Mesh::abort_at_peers(const std::string& session, const Error& error) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = sessions_.find(session); found != sessions_.end()) found->second.failed = true;
  }
  for (const int peer : peers()) {
    outboxes_.at(peer)->forget(session);
    outboxes_.at(peer)->send(Frame::abort(session, error));  // A peer that is cut off finds out by itself.
  }
}

void Mesh::sweep(const std::stop_token& stop) {
  const auto period = std::min<std::chrono::milliseconds>(1s, options_.join_time);
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, stop, period, [&] { return stop.stop_requested(); })) {
    const Clock::time_point now = Clock::now();
    const auto expired = [&](const Entry& entry) {
      return !entry.running && entry.expiry + (entry.outlasts_us() ? kAwaitedClose : 0s) <= now;
    };
    std::erase_if(sessions_, [&](const auto& each) { return expired(each.second) && !each.second.inbox; });
    for (auto& [session, entry] : sessions_) {
      if (expired(entry)) retire(entry);  // The peers that did start give up at about the same time.
    }
    lock.unlock();
    tend_routes();
    lock.lock();
  }
}

}  // namespace tercet::rpc
