#pragma once

#include <map>

#include "client/trios/trios.h"

namespace tercet {

using Failures = std::map<std::size_t, Error>;

/// One error for what went wrong at some trios. Where the client has several, it names each.
Error join_failures(const Trios& trios, const Failures& failures);

/// The attempts of one request: where the next goes, when, and whether there is one.
class Trios::Retry {
 public:
  Retry(Trios& trios, TrioSet among);

  /// The trio for the next attempt(), or nothing once none is left or patience has run out.
  std::optional<std::size_t> next();

  /// next(), among those that are serving now and have not failed this request.
  std::optional<std::size_t> next_at_hand();

  /// In place of the first next(), where there is a choice. Returns whether the attempt may go to `trio`.
  bool take_if_serving(std::size_t trio);

  /// Whether `work` returned, after which that trio is not given again. Throws a failure that no other
  /// attempt may follow.
  bool attempt(std::size_t trio, const Work& work);

  /// Why the trios that have not answered did not.
  [[nodiscard]] Error failure() const;

 private:
  using Clock = TrioHealth::Clock;

  /// Returns whether another attempt may follow.
  bool absorb(const Attempt& attempt, const Error& error, Clock::time_point started);
  void date_fault(const Attempt& attempt, Clock::time_point started);
  void date_want_of_room(const Attempt& attempt, bool is_busy);
  void back_off();
  [[nodiscard]] TrioSet untried() const;
  void note_passing_over(std::size_t trio, const Error& error) const;
  [[nodiscard]] Error problem_of(std::size_t trio) const;
  [[nodiscard]] Clock::time_point end_of_patience() const;
  [[nodiscard]] bool timed_out() const { return deadline_ && Clock::now() >= *deadline_; }

  Trios& trios_;
  TrioSet left_;
  Failures failures_;
  Deadline deadline_;
  Clock::time_point fault_ = Clock::now();  ///< The earliest that the present fault can have begun.
  Clock::time_point failed_ = fault_;       ///< When the last attempt did.
  Clock::time_point not_before_ = fault_;   ///< For another attempt at a trio that has failed one.
  Clock::duration pause_{};
  bool is_first_ = true;
  std::optional<std::size_t> cut_at_;  ///< The trio at which a fault last ended an attempt.
  int faults_ = 0;
  std::optional<Clock::time_point> gave_way_;  ///< When it first did, or last got on after that.
  bool waits_for_room_ = false;
};

}  // namespace tercet
