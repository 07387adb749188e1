#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "net/peers.h"

namespace tercet {

/// What the parties did for replies after their text had ended.
struct Padding {
  Traffic traffic;
  std::exception_ptr failure;
  bool is_known = true;  ///< Whether the parties told the traffic.
  std::size_t steps = 0;
};

/// A reply, for those who must not act before the parties have seen it end.
class Predecessor {
 public:
  virtual ~Predecessor() = default;

  /// Whether its caller has had all the text that it wants.
  [[nodiscard]] virtual bool has_ended() const = 0;

  /// Whether the parties are done with it.
  [[nodiscard]] virtual bool is_over() const = 0;

  /// Waits for that. Throws Cancelled.
  virtual Padding await() = 0;
};

/// The replies of one thread. A request that started at once after a reply's text would show the parties
/// where the text ended, so it waits for these. Other threads' requests must not wait, since those that did
/// get through would then show that it had not ended. Thread-safe.
class Predecessors {
 public:
  /// A thread that works for another may be given that one's.
  static std::shared_ptr<Predecessors>& of_this_thread();

  void add(std::shared_ptr<Predecessor> reply);
  void add(const Predecessors& others);
  [[nodiscard]] bool has_had_any() const;
  [[nodiscard]] bool are_over() const;

  /// Waits for those whose text has ended, and forgets them. Throws Cancelled.
  Padding await();

 private:
  [[nodiscard]] std::vector<std::shared_ptr<Predecessor>> all() const;

  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Predecessor>> replies_;
  bool has_had_any_ = false;
};

inline Padding await_predecessors() {
  return Predecessors::of_this_thread()->await();
}

}  // namespace tercet
