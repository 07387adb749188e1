#pragma once

#include <exception>
#include <stop_token>
#include <utility>

namespace tercet {

/// It is no Error, so nothing takes it for a fault and tries again.
struct Cancelled : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "the call was cancelled"; }
};

/// While it lasts, a stop makes this thread's calls of the SDK throw Cancelled: at once where they wait for
/// parties, who drop the request, and otherwise when they next have progress to report.
class Cancellable {
 public:
  explicit Cancellable(std::stop_token stop) : outer_(std::exchange(own(), std::move(stop))) {}
  Cancellable(const Cancellable&) = delete;
  Cancellable& operator=(const Cancellable&) = delete;
  ~Cancellable() { own() = outer_; }

  static std::stop_token token() { return own(); }

  static void check() {
    if (own().stop_requested()) throw Cancelled();
  }

 private:
  static std::stop_token& own() {
    thread_local std::stop_token token;
    return token;
  }

  std::stop_token outer_;
};

}  // namespace tercet
