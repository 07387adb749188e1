#include "core/fiber.h"

#include <gmock/gmock.h>

#include <optional>
#include <stdexcept>

namespace tercet {
namespace {

TEST(Fiber, PassesOnWhatItsBodyThrows) {
  FiberStacks stacks;
  std::optional<Fiber> fiber;
  fiber.emplace(stacks, [&] {
    fiber->pause();
    throw std::runtime_error("late");
  });
  EXPECT_FALSE(fiber->resume());
  EXPECT_THROW(fiber->resume(), std::runtime_error);
}

TEST(Fiber, IsUnwoundIfDestroyedWhilePaused) {
  FiberStacks stacks;
  std::weak_ptr<int> local;
  Fiber* self = nullptr;
  {
    Fiber fiber(stacks, [&] {
      const auto held = std::make_shared<int>();
      local = held;
      self->pause();
      ADD_FAILURE() << "it went on";
    });
    self = &fiber;
    fiber.resume();
    EXPECT_FALSE(local.expired());
  }
  EXPECT_TRUE(local.expired());
}

TEST(Fiber, NeverRunsUnlessResumed) {
  FiberStacks stacks;
  int runs = 0;
  for (int round = 0; round < 100'000; ++round) {  // More than a sanitizer's record of calls could leak.
    Fiber fiber(stacks, [&] { ++runs; });
    if (round % 2 == 0) fiber.resume();
  }
  EXPECT_EQ(runs, 50'000);
}

}  // namespace
}  // namespace tercet
