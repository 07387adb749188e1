#pragma once

#include <functional>
#include <memory>

namespace tercet {

/// Stacks for the fibers of one thread, kept for reuse. They must outlive those fibers.
class FiberStacks {
 public:
  FiberStacks();
  ~FiberStacks();

 private:
  friend class Fiber;
  struct Pool;
  std::unique_ptr<Pool> pool_;
};

/// A function that runs on its caller's thread, and can pause at any depth. Destroying a paused one unwinds
/// it.
class Fiber {
 public:
  Fiber(FiberStacks& stacks, std::function<void()> body);
  ~Fiber();

  /// Runs the body until it pauses or ends, and returns whether it has ended. Throws what the body throws.
  bool resume();

  /// For the body: goes back to the caller of resume().
  void pause();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
