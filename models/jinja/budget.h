#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tercet/error.h"

namespace tercet::jinja {

/// Ends a parse or a rendering. `why` holds nothing of the variables' values.
[[noreturn]] inline void refuse(const std::string& why) {
  throw Error(ErrorKind::bad_input, why);
}

[[noreturn]] inline void unsupported(std::string_view what) {
  refuse(std::string(what) + " is not supported");
}

/// The time and memory that renderings may still take. It must outlive every value that was made with it.
class Budget {
 public:
  Budget(std::size_t steps, std::size_t bytes) : steps_(steps), bytes_(bytes) {}
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  void spend(std::size_t steps = 1) {
    if (steps > steps_) refuse("it takes more steps than the limit");
    steps_ -= steps;
  }

  /// For looking at so many characters.
  void scan(std::size_t characters) { spend(1 + characters / 8); }

  void claim(std::size_t bytes) {
    if (bytes > bytes_ || bytes + kOverhead > bytes_) refuse("it takes more memory than the limit");
    spend(1 + bytes / 128);
    bytes_ -= bytes + kOverhead;
  }
  void release(std::size_t bytes) { bytes_ += bytes + kOverhead; }

 private:
  static constexpr std::size_t kOverhead = 16;  ///< What the system's allocator adds to a block.

  std::size_t steps_;
  std::size_t bytes_;
};

/// Allocates from a budget. It has no default, so no container of this kind can escape the limits.
template <class T>
struct Metered {
  using value_type = T;

  Metered(Budget& budget) : budget(&budget) {}
  template <class Other>
  Metered(const Metered<Other>& other) : budget(other.budget) {}

  T* allocate(std::size_t count) {
    budget->claim(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* block, std::size_t count) {
    budget->release(count * sizeof(T));
    std::allocator<T>().deallocate(block, count);
  }
  bool operator==(const Metered&) const = default;

  Budget* budget;
};

template <class T>
using Vector = std::vector<T, Metered<T>>;

template <class T>
Budget& budget_of(const Vector<T>& vector) {
  return *vector.get_allocator().budget;
}

template <class T>
std::shared_ptr<T> share(Budget& budget, T value) {
  return std::allocate_shared<T>(Metered<T>(budget), std::move(value));
}

/// Counts one level of recursion for as long as it lives.
class Nesting {
 public:
  Nesting(int& depth, int limit) : depth_(depth) {
    if (depth_ >= limit) refuse("it nests deeper than the limit");
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

}  // namespace tercet::jinja
