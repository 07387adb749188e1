#pragma once

#include <chrono>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>

#include "tercet/client.h"

namespace tercet {

/// Whoever read the results has gone, as `head` does. The command should stop, and say nothing.
struct OutputClosed : std::exception {};

/// Writes to stdout at once. Throws OutputClosed, or an Error if the text cannot be stored.
void print(std::string_view text);

/// Messages and progress on stderr: a bar on a terminal, and elsewhere a line now and then. Thread-safe.
class Terminal {
 public:
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { clear_bar(); }

  /// Writes "`kind`: `text`" as one printable line.
  void say(std::string_view kind, std::string_view text);

  /// Writes to stdout, clear of the bar.
  void result(std::string_view text);

  /// result(), for text that a model wrote. Where stdout is a terminal, control characters become escapes.
  void prose(std::string_view text);

  /// Writes to stderr, with no line end.
  void ask(std::string_view marker);

  /// From now on, for a server whose requests run side by side.
  void hide_progress();

  /// Callbacks that report here, and so must not outlive this object.
  sdk::ClientOptions callbacks();

 private:
  using Clock = std::chrono::steady_clock;

  void show(const sdk::Progress& progress);
  void clear_bar();

  std::mutex mutex_;
  bool is_terminal_;
  bool shows_results_;        ///< stdout is a terminal too.
  bool is_mid_line_ = false;  ///< Its cursor follows a result, which a bar would erase.
  bool has_bar_ = false;
  bool hides_progress_ = false;
  std::string activity_;
  std::uint64_t done_at_start_ = 0;
  Clock::time_point started_;
  Clock::time_point last_shown_;
};

}  // namespace tercet
