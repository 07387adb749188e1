#include "tools/command/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "core/error.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kEraseLine = "\r\x1b[K";

void to_stderr(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

bool stderr_is_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 4 ? size.ws_col : 80;
}

std::string amount(const sdk::Progress& progress) {
  if (progress.unit != sdk::Progress::Unit::bytes) {
    return concat(progress.done, " of ",
                  counted(progress.total, progress.unit == sdk::Progress::Unit::tokens ? "token" : "record"));
  }
  return byte_size(progress.done) + (progress.total > 0 ? " of " + byte_size(progress.total) : "");
}

std::string bar(const sdk::Progress& progress) {
  constexpr std::size_t kCells = 16;
  if (progress.total == 0) return "";
  const std::size_t filled = std::min(kCells, kCells * progress.done / progress.total);
  return concat('[', std::string(filled, '#'), std::string(kCells - filled, '.'), "] ");
}

std::string time_left(double seconds) {
  return seconds < 100 ? concat(", ", decimal(seconds, 0), " s left")
                       : concat(", ", decimal(seconds / 60, 0), " min left");
}

/// A library names an option as the SDK does, as in "option `pad_to`". The command shows its flag, --pad-to.
std::string with_flags(std::string_view text) {
  constexpr std::string_view kOpening = "option `";
  std::string shown;
  for (std::size_t at = 0; (at = text.find(kOpening)) != std::string_view::npos;) {
    shown += text.substr(0, at);
    text.remove_prefix(at + kOpening.size());
    const std::string_view name = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_"));
    if (name.empty() || !text.substr(name.size()).starts_with('`')) {
      shown += kOpening;
      continue;
    }
    std::ranges::replace_copy(name, std::back_inserter(shown += "--"), '_', '-');
    text.remove_prefix(name.size() + 1);
  }
  return shown.append(text);
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) throw OutputClosed();
  fail(ErrorKind::internal,
       "cannot write the results to standard output: ", std::generic_category().message(errno));
}

Terminal::Terminal() : is_terminal_(stderr_is_terminal()), shows_results_(isatty(STDOUT_FILENO) != 0) {}

void Terminal::say(std::string_view kind, std::string_view text) {
  const std::lock_guard lock(mutex_);
  clear_bar();
  if (std::exchange(is_mid_line_, false)) to_stderr("\n");
  to_stderr(concat(kind, ": ", printable(with_flags(text)), '\n'));
}

void Terminal::result(std::string_view text) {
  const std::lock_guard lock(mutex_);
  clear_bar();
  print(text);
  if (shows_results_ && !text.empty()) is_mid_line_ = text.back() != '\n';
}

void Terminal::prose(std::string_view text) {
  result(shows_results_ ? printable_prose(text) : text);
}

void Terminal::ask(std::string_view marker) {
  const std::lock_guard lock(mutex_);
  clear_bar();
  to_stderr(marker);
}

void Terminal::hide_progress() {
  const std::lock_guard lock(mutex_);
  hides_progress_ = true;
}

sdk::ClientOptions Terminal::callbacks() {
  return {.on_progress = [this](const sdk::Progress& progress) { show(progress); },
          .on_notice = [this](const std::string& text) { say("note", text); }};
}

void Terminal::show(const sdk::Progress& progress) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  const bool is_new = progress.activity != activity_;
  if (is_new) {
    activity_ = progress.activity;
    done_at_start_ = progress.done;
    started_ = last_shown_ = now;
  }
  if (progress.done == progress.total) return clear_bar();
  if (is_mid_line_ || hides_progress_) return;
  if (now - last_shown_ < (is_terminal_ ? 100ms : 10s) && !(is_new && is_terminal_)) return;
  last_shown_ = now;

  std::string line = concat(activity_, ": ", is_terminal_ ? bar(progress) : "", amount(progress));
  // Work may be finished in bursts, so the first of it says little about the rest.
  const bool has_begun = progress.done > done_at_start_ + progress.total / 50;
  if (has_begun && progress.total > progress.done && now - started_ > 2s) {
    const double seconds_each = std::chrono::duration<double>(now - started_).count() /
                                static_cast<double>(progress.done - done_at_start_);
    line += time_left(seconds_each * static_cast<double>(progress.total - progress.done));
  }
  has_bar_ = is_terminal_;
  to_stderr(has_bar_ ? concat(kEraseLine, printable(line, terminal_width() - 4)) : printable(line) + '\n');
}

void Terminal::clear_bar() {
  if (std::exchange(has_bar_, false)) to_stderr(kEraseLine);
}

}  // namespace tercet
