#include "party/serve/admission.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {
namespace {

using namespace std::chrono_literals;

/// How long parties 1 and 2 wait for room, and how often they look whether party 0 has refused meanwhile.
constexpr std::chrono::nanoseconds kFollowersPatience = 1s;
constexpr auto kRoomPeriod = 10ms;
constexpr auto kTurnPeriod = 100ms;

}  // namespace

Admission::Admission(int party, const PartyLimits& limits, std::function<void(const char*)> on_refusal)
    : limits_(limits),
      leads_(party == 0),
      interval_(limits.client_rate == 0 ? 0ns : std::chrono::nanoseconds(1s) / limits.client_rate),
      on_refusal_(std::move(on_refusal)) {}

int Admission::held() {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(places_.size());
}

int Admission::waiting_for_turns() {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(line_.size());
}

Admission::Clock::duration Admission::price(Queue queue) const {
  return queue == Queue::upkeep ? 0ns : interval_;
}

/// The places that have not been displaced: of one client, or of all.
int Admission::kept(Queue queue, const std::string* client) const {
  return static_cast<int>(std::ranges::count_if(places_, [&](const Place* each) {
    return each->queue_ == queue && !each->displaced_.stop_requested() &&
           (client == nullptr || each->client_ == *client);
  }));
}

Admission::Place* Admission::to_displace(Queue queue, const std::string& client) const {
  if (kept(queue) / 2 >= limits_.max_requests) return nullptr;
  std::map<std::string_view, int> counts;
  for (const Place* each : places_) {
    if (!counts.contains(each->client_)) counts[each->client_] = kept(queue, &each->client_);
  }
  Place* found = nullptr;
  int most = counts[client] + 1;
  for (Place* each : places_) {
    if (each->queue_ != queue || each->has_turn_ || each->displaced_.stop_requested()) continue;
    if (counts[each->client_] <= most) continue;
    most = counts[each->client_];
    found = each;
  }
  return found;
}

std::optional<Admission::Refusal> Admission::refusal(Queue queue, const std::string& client) const {
  if (const int all = kept(queue); all >= limits_.max_requests && to_displace(queue, client) == nullptr)
    return Refusal{"max_requests", concat("it is busy with ", all, " requests")};
  const auto is_own = [&](const Place* each) { return each->queue_ == queue && each->client_ == client; };
  const auto own = std::ranges::count_if(places_, is_own);
  if (own >= limits_.max_requests)
    return Refusal{"max_requests", concat("it is busy with ", own, " requests of this client")};
  if (limits_.max_client_requests != 0 && own >= limits_.max_client_requests)
    return Refusal{"max_client_requests", concat("it is busy with ", own, " requests of this client")};
  const auto known = paid_off_.find(client);
  const int burst = limits_.client_burst != 0 ? limits_.client_burst : limits_.client_rate;
  if (known != paid_off_.end() && price(queue) != 0ns &&
      known->second > Clock::now() + interval_ * (burst - 1))
    return Refusal{"client_rate", concat("a client may send it ", limits_.client_rate, " requests a second")};
  return std::nullopt;
}

Admission::Place::Place(Admission& admission, Queue queue, std::string client, const Check& check)
    : admission_(admission), queue_(queue), client_(std::move(client)) {
  const Clock::time_point deadline = Clock::now() + (admission_.leads_ ? 0ns : kFollowersPatience);
  check();  // One that has been refused elsewhere takes no place from another.
  std::unique_lock lock(admission_.mutex_);
  while (const std::optional<Refusal> refusal = admission_.refusal(queue_, client_)) {
    if (Clock::now() >= deadline) {
      admission_.on_refusal_(refusal->limit);
      fail(Reason::overloaded, refusal->reason, ", which is its ", refusal->limit, ". Try again later.");
    }
    admission_.freed_.wait_for(lock, kRoomPeriod);
    lock.unlock();
    check();
    lock.lock();
  }

  // The steps of upkeep take no turns, so any of them may have begun.
  if (admission_.leads_ && queue_ != Queue::upkeep &&
      admission_.kept(queue_) >= admission_.limits_.max_requests) {
    admission_.to_displace(queue_, client_)->displaced_.request_stop();
    admission_.on_refusal_("max_requests");
    admission_.moved_.notify_all();
  }
  const Clock::time_point now = Clock::now();
  std::erase_if(admission_.paid_off_, [&](const auto& each) { return each.second <= now; });
  admission_.paid_off_.try_emplace(client_, now).first->second += admission_.price(queue_);
  admission_.places_.push_front(this);
}

Admission::Place::~Place() {
  const std::lock_guard lock(admission_.mutex_);
  admission_.places_.remove(this);
  admission_.freed_.notify_one();
}

void Admission::Place::refund() {
  const std::lock_guard lock(admission_.mutex_);
  if (const auto own = admission_.paid_off_.find(client_); own != admission_.paid_off_.end())
    own->second -= admission_.price(queue_);
}

void Admission::give_turns() {
  const auto client_of = [](const Ticket* ticket) -> const std::string& { return ticket->place_.client_; };
  const auto turns = [&](const Ticket* ticket) {
    return std::ranges::count(running_, client_of(ticket), client_of);
  };
  line_.remove_if([](const Ticket* each) { return each->place_.displaced_.stop_requested(); });
  while (!line_.empty() && std::ssize(running_) < limits_.max_running) {
    running_.splice(running_.end(), line_, std::ranges::min_element(line_, {}, turns));
    Place& served = running_.back()->place_;
    served.has_turn_ = true;
    std::ranges::stable_partition(line_,
                                  [&](const Ticket* each) { return client_of(each) != served.client_; });
    moved_.notify_all();
  }
}

void Admission::Ticket::end_turn() {
  Admission& admission = place_.admission_;
  const std::lock_guard lock(admission.mutex_);
  place_.has_turn_ = false;
  admission.running_.remove(this);
  admission.line_.remove(this);
  admission.give_turns();
}

void Admission::Ticket::wait_for_turn(const Check& check) {
  Admission& admission = place_.admission_;
  const auto is_decided = [&] {
    return place_.displaced_.stop_requested() || std::ranges::count(admission.running_, this) > 0;
  };
  std::unique_lock lock(admission.mutex_);
  admission.line_.push_back(this);
  admission.give_turns();
  while (!admission.moved_.wait_for(lock, kTurnPeriod, is_decided)) {
    lock.unlock();
    check();
    lock.lock();
  }
  if (place_.displaced_.stop_requested()) fail_displaced();
}

void fail_displaced() {
  fail(Reason::overloaded,
       "it is busy with its max_requests, and gave this request's place to a client that ",
       "had fewer. Try again later.");
}

}  // namespace tercet
