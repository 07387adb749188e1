#include "core/fiber.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <exception>
#include <utility>
#include <vector>

#include "core/stack_switch.h"

namespace tercet {

namespace context = boost::context;

namespace {

struct Stack {
  context::stack_context memory;
  StackSwitch announcer;
};

/// Unwinds a fiber that is destroyed while paused. It is no std::exception, so that bodies let it pass.
struct Cancelled {};

/// What Boost asks for a stack: here, one that the fiber's owner holds.
struct Loan {
  context::stack_context memory;

  [[nodiscard]] context::stack_context allocate() const { return memory; }
  void deallocate(const context::stack_context& /*memory*/) const {}
};

}  // namespace

struct FiberStacks::Pool {
  Stack take() {
    if (idle.empty()) {
      const context::stack_context memory = source.allocate();
      return {memory, StackSwitch(memory.sp, memory.size)};
    }
    // NOLINTNEXTLINE(performance-move-const-arg): under TSan a stack can only be moved.
    Stack stack = std::move(idle.back());
    idle.pop_back();
    return stack;
  }

  // As large as a thread's, since a body may call a GPU's driver. Pages that it never touches cost nothing.
  context::protected_fixedsize_stack source{std::size_t{8} << 20};
  std::vector<Stack> idle;
};

FiberStacks::FiberStacks() : pool_(std::make_unique<Pool>()) {}

FiberStacks::~FiberStacks() {
  for (Stack& stack : pool_->idle) pool_->source.deallocate(stack.memory);
}

struct Fiber::State {
  void enter() {
    stack.announcer.entering();
    body = std::move(body).resume();
    stack.announcer.left();
  }

  void run(const std::function<void()>& work) {
    try {
      if (!cancelled) work();
    } catch (const Cancelled&) {
      return;
    } catch (...) {
      failure = std::current_exception();
    }
  }

  FiberStacks::Pool& pool;
  Stack stack;
  bool cancelled = false;
  std::exception_ptr failure;
  context::fiber caller;
  context::fiber body;
};

Fiber::Fiber(FiberStacks& stacks, std::function<void()> body)
    : state_(new State{*stacks.pool_, stacks.pool_->take()}) {
  state_->body = {std::allocator_arg, Loan{state_->stack.memory},
                  [state = state_.get(), body = std::move(body)](context::fiber&& caller) {
                    state->stack.announcer.entered();
                    state->caller = std::move(caller);
                    state->run(body);
                    state->stack.announcer.leaving();
                    return std::move(state->caller);
                  }};
}

Fiber::~Fiber() {
  state_->cancelled = true;
  while (state_->body) state_->enter();
  // NOLINTNEXTLINE(performance-move-const-arg): under TSan a stack can only be moved.
  state_->pool.idle.push_back(std::move(state_->stack));
}

bool Fiber::resume() {
  state_->enter();
  if (state_->failure) std::rethrow_exception(std::exchange(state_->failure, nullptr));
  return !state_->body;
}

void Fiber::pause() {
  state_->stack.announcer.leaving();
  state_->caller = std::move(state_->caller).resume();
  state_->stack.announcer.entered();
  if (state_->cancelled) throw Cancelled();
}

}  // namespace tercet
