#pragma once

// The scheduler of strands: functions that take turns on one thread, so that their messages share rounds.
// The order of turns depends only on where strands pause, and so is the same at every party.
//
// Its user holds the queue of ready strands, and a pointer to the one that runs, which is null outside all of
// them. `Own` is that user's type of strand, derived from Strand.

#include <deque>
#include <list>
#include <vector>

#include "core/fiber.h"

namespace tercet {

/// To wait, a strand pauses its fiber. Whatever it waits for then puts it among the ready ones.
struct Strand {
  Strand(FiberStacks& stacks, const std::function<void()>& body, Strand* parent)
      : fiber(stacks, body), parent(parent) {}

  Fiber fiber;
  Strand* parent;
  std::size_t children = 0;  ///< That have not ended.
};

/// Gives each ready strand a turn, in order, until none is ready. Throws what a strand throws.
template <class Own>
void resume_strands(Own*& current, std::deque<Own*>& ready) {
  while (!ready.empty()) {
    Own* strand = current = ready.front();
    ready.pop_front();
    const bool ended = strand->fiber.resume();
    current = nullptr;
    if (ended && strand->parent != nullptr && --strand->parent->children == 0)
      ready.push_back(static_cast<Own*>(strand->parent));
  }
}

/// Runs `bodies` as strands, and returns when all have ended. A strand that calls this pauses until then.
/// Outside all strands it calls `drive`, which must resume them until none is ready or waits.
template <class Own>
void run_strands(FiberStacks& stacks, Own*& current, std::deque<Own*>& ready,
                 const std::vector<std::function<void()>>& bodies, const auto& drive) {
  if (bodies.size() <= 1) {
    for (const auto& only : bodies) only();
    return;
  }
  std::list<Own> children;
  for (const auto& body : bodies) ready.push_back(&children.emplace_back(stacks, body, current));
  if (current == nullptr) return drive();
  current->children = children.size();
  current->fiber.pause();
}

}  // namespace tercet
