#include "core/fiber.h"

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <exception>
#include <utility>
#include <vector>

namespace tercet {

namespace context = boost::context;

struct FiberStacks::Pool {
  /// What Boost asks for a stack.
  struct Lender {
    Pool* pool;

    [[nodiscard]] context::stack_context allocate() const {
      if (pool->idle.empty()) return pool->source.allocate();
      const context::stack_context stack = pool->idle.back();
      pool->idle.pop_back();
      return stack;
    }
    void deallocate(const context::stack_context& stack) const { pool->idle.push_back(stack); }
  };

  // As large as a thread's, since a body may call a GPU's driver. Pages that it never touches cost nothing.
  context::protected_fixedsize_stack source{std::size_t{8} << 20};
  std::vector<context::stack_context> idle;
};

FiberStacks::FiberStacks() : pool_(std::make_unique<Pool>()) {}

FiberStacks::~FiberStacks() {
  for (context::stack_context& stack : pool_->idle) pool_->source.deallocate(stack);
}

struct Fiber::State {
  std::exception_ptr failure;
  context::fiber caller;
  context::fiber body;
};

Fiber::Fiber(FiberStacks& stacks, std::function<void()> body) : state_(std::make_unique<State>()) {
  state_->body = {std::allocator_arg, FiberStacks::Pool::Lender{stacks.pool_.get()},
                  [state = state_.get(), body = std::move(body)](context::fiber&& caller) {
                    state->caller = std::move(caller);
                    try {
                      body();
                    } catch (const std::exception&) {  // Not all: Boost unwinds a fiber with its own.
                      state->failure = std::current_exception();
                    }
                    return std::move(state->caller);
                  }};
}

Fiber::~Fiber() = default;

bool Fiber::resume() {
  state_->body = std::move(state_->body).resume();
  if (state_->failure) std::rethrow_exception(std::exchange(state_->failure, nullptr));
  return !state_->body;
}

void Fiber::pause() {
  state_->caller = std::move(state_->caller).resume();
}

}  // namespace tercet
