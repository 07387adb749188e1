#include "client/trios/retry.h"

#include <algorithm>
#include <random>

#include "client/cluster/refusals.h"
#include "core/error.h"

namespace tercet {
namespace {

using namespace std::chrono_literals;
using Duration = TrioHealth::Clock::duration;

/// The longest that keep-alives take to find a party silent.
constexpr Duration kSilence = 7s;

constexpr Duration kFirstPause = 100ms;
constexpr Duration kLongestPause = 2s;

/// How many faults in a row get patience of their own, while a request has nothing to show.
constexpr int kMostFaults = 4;

/// For a request that gave way. Others' replies must end before it has room, which takes longer than a
/// restart.
constexpr Duration kPatienceForRoom = 10min;

Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

/// Holds a request's place at a trio.
struct Taken {
  TrioHealth& health;
  std::size_t trio;

  ~Taken() { health.release(trio); }
};

}  // namespace

Error join_failures(const Trios& trios, const Failures& failures) {
  if (trios.size() == 1) return failures.begin()->second;
  // What one trio lacks matters less than that another, which may have it, is away.
  const auto weight = [](ErrorKind kind) {
    return kind == ErrorKind::cheating      ? 3
           : kind == ErrorKind::unavailable ? 2
           : kind == ErrorKind::bad_input   ? 0
                                            : 1;
  };
  ErrorKind kind = ErrorKind::bad_input;
  Reason reason = Reason::none;
  std::string text;
  for (const auto& [trio, error] : failures) {
    if (weight(error.kind()) > weight(kind)) kind = error.kind();
    if (error.kind() == kind && kind_of(reason) != kind) reason = error.reason();
    const std::string place = trios.file(trio) + ": ";
    const std::string_view what = error.what();
    text += concat(text.empty() ? "" : " ", what.starts_with(place) ? "" : place, what,
                   what.ends_with('.') ? "" : ".");
  }
  return {kind, text, reason};
}

Trios::Retry::Retry(Trios& trios, TrioSet among) : trios_(trios), left_(std::move(among)) {
  if (trios.options_.timeout) deadline_ = fault_ + from_seconds(*trios.options_.timeout);
}

TrioHealth::Clock::time_point Trios::Retry::end_of_patience() const {
  const Duration patience = from_seconds(std::max(trios_.options_.patience, trios_.long_patience_.load()));
  const Clock::time_point end = waits_for_room_ && patience > 0s
                                    ? *gave_way_ + std::max(patience, kPatienceForRoom)
                                    : fault_ + patience;
  return std::min(end, deadline_.value_or(Clock::time_point::max()));
}

TrioSet Trios::Retry::untried() const {
  TrioSet trios = left_;
  std::erase_if(trios, [&](std::size_t trio) { return failures_.contains(trio); });
  return trios;
}

std::optional<std::size_t> Trios::Retry::next() {
  TrioHealth& health = trios_.health_;
  if (is_first_ && left_.size() == 1) {
    health.take(left_[0]);
    return left_[0];
  }
  for (;;) {
    const TrioSet among = std::max(Clock::now(), not_before_) < end_of_patience() ? left_ : untried();
    if (among.empty()) return std::nullopt;
    const Clock::time_point until = std::min(end_of_patience(), Clock::now() + kLongestPause);
    const std::optional<std::size_t> trio =
        health.pick(among, {until, failed_, deadline_.value_or(Clock::time_point::max())});
    const bool has_time = Clock::now() < end_of_patience();
    if (has_time && (!trio || pause_ == kLongestPause))
      trios_.note_waiting(failure(), end_of_patience() - Clock::now());
    if (has_time && !trio) continue;
    if (!trio || !failures_.contains(*trio)) return trio;
    if (Clock::now() >= not_before_ && Clock::now() < end_of_patience()) return trio;
    health.release(*trio);
    std::this_thread::sleep_until(not_before_);
  }
}

std::optional<std::size_t> Trios::Retry::next_at_hand() {
  const TrioSet among = untried();
  const std::optional<std::size_t> trio =
      trios_.health_.pick(among, {.at_most = deadline_.value_or(Clock::time_point::max())});
  if (trio) return trio;
  for (const std::size_t each : among) note_passing_over(each, problem_of(each));
  return std::nullopt;
}

bool Trios::Retry::take_if_serving(std::size_t trio) {
  return left_.size() > 1 && std::ranges::count(left_, trio) > 0 &&
         trios_.health_.pick({trio}, {.at_most = deadline_.value_or(Clock::time_point::max())}).has_value();
}

bool Trios::Retry::attempt(std::size_t trio, const Work& work) {
  const Taken taken = {trios_.health_, trio};
  const Clock::time_point started = Clock::now();
  Attempt attempt = {trio, trios_.clusters_[trio].until(deadline_), std::exchange(is_first_, false)};
  try {
    work(attempt);
  } catch (const Error& error) {
    if (!absorb(attempt, error, started)) throw;
    return false;
  }
  std::erase(left_, trio);
  failures_.erase(trio);
  return true;
}

bool Trios::Retry::absorb(const Attempt& attempt, const Error& error, Clock::time_point started) {
  const bool is_busy = error.reason() == Reason::overloaded;
  const bool is_fault = error.kind() == ErrorKind::unavailable && !is_busy;
  if (error.kind() == ErrorKind::cheating || !(is_fault || is_busy || attempt.passes_over)) return false;
  failures_.insert_or_assign(attempt.trio, error);
  if (is_fault && timed_out()) throw failure();
  if (attempt.is_last) return false;

  date_want_of_room(attempt, is_busy);
  if (is_fault) {
    date_fault(attempt, started);
    back_off();
    const bool goes_on = left_.size() > 1 || not_before_ < end_of_patience();
    if (trios_.health_.report(attempt.trio, error) && goes_on)
      trios_.notice(concat("trying again, because ", error.what()));
  } else if (is_busy && (waits_for_room_ || cut_at_ || trios_.options_.wait_when_busy)) {
    back_off();
  } else {
    std::erase(left_, attempt.trio);
    if (!is_busy && error.kind() != ErrorKind::bad_input && !left_.empty())
      note_passing_over(attempt.trio, error);
  }
  if (is_busy && !left_.empty()) trios_.note_busy(attempt.trio, error);
  return true;
}

/// Patience counts from the fault, not from when it was found, so that a freeze takes no longer than a crash.
void Trios::Retry::date_fault(const Attempt& attempt, Clock::time_point started) {
  failed_ = Clock::now();
  const std::optional<std::size_t> cut_before = std::exchange(cut_at_, attempt.trio);
  const bool seems_new = cut_before != attempt.trio || failed_ - started > kSilence;
  if (attempt.progressed) {
    faults_ = 0;
  } else if (!seems_new || faults_++ >= kMostFaults) {
    return;
  }
  fault_ = std::max(attempt.progressed.value_or(started), failed_ - kSilence);
  pause_ = {};
  // A trio that an earlier fault struck is as good as untried.
  for (const std::size_t trio : left_) {
    if (trio != attempt.trio) failures_.erase(trio);
  }
}

void Trios::Retry::date_want_of_room(const Attempt& attempt, bool is_busy) {
  if (gave_way_ ? attempt.progressed.has_value() : attempt.gave_way) {
    gave_way_ = Clock::now();
    pause_ = {};
  }
  waits_for_room_ = is_busy && gave_way_;
  if (waits_for_room_) cut_at_.reset();  // A fault after the wait is a new one.
}

/// Clients that failed together must not come back together.
void Trios::Retry::back_off() {
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  std::random_device random;
  not_before_ =
      Clock::now() + Duration(std::uniform_int_distribution(pause_.count() / 2, pause_.count())(random));
}

void Trios::Retry::note_passing_over(std::size_t trio, const Error& error) const {
  trios_.notice(concat("passing over ", trios_.file(trio), ", because ", error.what()));
}

Error Trios::Retry::problem_of(std::size_t trio) const {
  return trios_.health_.problem(trio).value_or(
      Error(ErrorKind::unavailable, "a party has not answered a health check. See `tercet cluster status`."));
}

Error Trios::Retry::failure() const {
  Failures failures = failures_;
  for (const std::size_t trio : left_) failures.emplace(trio, problem_of(trio));
  Error error = join_failures(trios_, failures);
  // A pause that would outlast the timeout is not sat out.
  const bool has_no_time = error.kind() == ErrorKind::unavailable && !left_.empty() && deadline_ &&
                           not_before_ >= *deadline_ && end_of_patience() == *deadline_;
  if (!timed_out() && !has_no_time) return error;
  return {ErrorKind::unavailable,
          concat("the request was not done within its option `timeout` of ",
                 trios_.options_.timeout.value_or(0), " s: ", error.what()),
          error.reason() == Reason::overloaded ? Reason::overloaded : Reason::none};
}

}  // namespace tercet
