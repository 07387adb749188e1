#include "core/strands.h"

#include <gtest/gtest.h>

#include <string>

namespace tercet {
namespace {

TEST(Strands, TakeTurnsInOrderAndAParentWaitsForItsChildren) {
  FiberStacks stacks;
  Strand* current = nullptr;
  std::deque<Strand*> ready;
  std::deque<Strand*> waiting;
  std::string turns;
  const auto waits = [&](char name, int rounds) {
    return [&, name, rounds] {
      for (int round = 0; round < rounds; ++round) {
        turns += name;
        waiting.push_back(current);
        current->fiber.pause();
      }
    };
  };
  const auto parent = [&] {
    run_strands(stacks, current, ready, {waits('a', 1), waits('b', 2)}, [] { ADD_FAILURE(); });
    waits('p', 1)();
  };
  run_strands(stacks, current, ready, {parent, waits('c', 4)}, [&] {
    for (; !ready.empty(); ready.swap(waiting)) {
      resume_strands(current, ready);
      turns += '|';
    }
  });
  EXPECT_EQ(turns, "cab|cb|cp|c||");
  EXPECT_EQ(current, nullptr);
}

}  // namespace
}  // namespace tercet
