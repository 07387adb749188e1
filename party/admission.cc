#include "party/admission.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "party/overload.h"

namespace tercet {
namespace {

using namespace std::chrono_literals;

/// How long parties 1 and 2 wait for room, and how often they look whether party 0 has refused meanwhile.
constexpr std::chrono::nanoseconds kFollowersPatience = 1s;
constexpr auto kRoomPeriod = 10ms;
constexpr auto kTurnPeriod = 100ms;

std::size_t index(Admission::Queue queue) {
  return static_cast<std::size_t>(queue);
}

}  // namespace

Admission::Admission(int party, const PartyLimits& limits, std::function<void(const char*)> on_refusal)
    : limits_(limits),
      patience_(party == 0 ? 0ns : kFollowersPatience),
      interval_(limits.client_rate == 0 ? 0ns : std::chrono::nanoseconds(1s) / limits.client_rate),
      on_refusal_(std::move(on_refusal)) {}

int Admission::held() {
  const std::lock_guard lock(mutex_);
  return std::reduce(held_.begin(), held_.end());
}

int Admission::waiting_for_turns() {
  const std::lock_guard lock(mutex_);
  return std::max(0, static_cast<int>(line_.size()) - limits_.max_running);
}

Admission::Clock::duration Admission::price(Queue queue) const {
  return queue == Queue::upkeep ? 0ns : interval_;
}

std::optional<Admission::Refusal> Admission::refusal(Queue queue, const std::string& client) const {
  if (const int held = held_.at(index(queue)); held >= limits_.max_requests)
    return Refusal{"max_requests", concat("it is busy with ", held, " requests")};
  const auto known = clients_.find(client);
  if (known == clients_.end()) return std::nullopt;
  const int own = known->second.held.at(index(queue));
  if (limits_.max_client_requests != 0 && own >= limits_.max_client_requests)
    return Refusal{"max_client_requests", concat("it is busy with ", own, " requests of this client")};
  const int burst = limits_.client_burst != 0 ? limits_.client_burst : limits_.client_rate;
  if (price(queue) != 0ns && known->second.paid_off > Clock::now() + interval_ * (burst - 1))
    return Refusal{"client_rate", concat("a client may send it ", limits_.client_rate, " requests a second")};
  return std::nullopt;
}

Admission::Place::Place(Admission& admission, Queue queue, std::string client, const Check& check)
    : admission_(admission), queue_(queue), client_(std::move(client)) {
  const Clock::time_point deadline = Clock::now() + admission_.patience_;
  check();  // One that has been refused elsewhere takes no place from another.
  std::unique_lock lock(admission_.mutex_);
  while (const std::optional<Refusal> refusal = admission_.refusal(queue_, client_)) {
    if (Clock::now() >= deadline) {
      admission_.on_refusal_(refusal->limit);
      fail(ErrorKind::unavailable, refusal->reason, ", which is its ", refusal->limit, ". ", kTryLater, '.');
    }
    admission_.freed_.wait_for(lock, kRoomPeriod);
    lock.unlock();
    check();
    lock.lock();
  }

  const Clock::time_point now = Clock::now();
  std::erase_if(admission_.clients_, [&](const auto& each) {
    return each.second.held == Counts{} && each.second.paid_off <= now;
  });
  Client& own = admission_.clients_[client_];
  own.paid_off = std::max(own.paid_off, now) + admission_.price(queue_);
  ++own.held.at(index(queue_));
  ++admission_.held_.at(index(queue_));
}

Admission::Place::~Place() {
  const std::lock_guard lock(admission_.mutex_);
  --admission_.clients_.at(client_).held.at(index(queue_));
  --admission_.held_.at(index(queue_));
  admission_.freed_.notify_one();
}

void Admission::Place::refund() {
  const std::lock_guard lock(admission_.mutex_);
  admission_.clients_.at(client_).paid_off -= admission_.price(queue_);
}

void Admission::Ticket::end_turn() {
  const std::lock_guard lock(admission_.mutex_);
  if (admission_.line_.remove(this) > 0) admission_.moved_.notify_all();
}

void Admission::Ticket::wait_for_turn(const Check& check) {
  std::list<const Ticket*>& line = admission_.line_;
  const auto has_turn = [&] {
    return std::distance(line.begin(), std::ranges::find(line, this)) < admission_.limits_.max_running;
  };
  std::unique_lock lock(admission_.mutex_);
  line.push_back(this);
  while (!admission_.moved_.wait_for(lock, kTurnPeriod, has_turn)) {
    lock.unlock();
    check();
    lock.lock();
  }
}

}  // namespace tercet
