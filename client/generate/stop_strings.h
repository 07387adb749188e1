#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace tercet {

/// Throws bad_input for a stop string that is empty or not UTF-8.
void check_stop_strings(std::span<const std::string> stops);

/// Passes a stream of text on, up to the first stop string in it.
class StopStrings {
 public:
  /// `stops` must outlive this.
  explicit StopStrings(std::span<const std::string> stops) : stops_(stops) {}

  /// The text that is now known to come before any stop string. What may start one is held back.
  [[nodiscard]] std::string add(std::string_view text);

  [[nodiscard]] bool found() const { return found_; }

  /// What is held back when the stream ends.
  [[nodiscard]] std::string finish() { return std::exchange(held_, {}); }

 private:
  std::span<const std::string> stops_;
  std::string held_;
  bool found_ = false;
};

}  // namespace tercet
