#pragma once

// Drafts, and when the client sends them. docs/conversations.md has the argument.

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "runtime/generate/sequence.h"

namespace tercet {

/// Guesses how one reply goes on. A wrong guess costs only time. Its work should not depend on the text.
class Drafter {
 public:
  virtual ~Drafter() = default;

  /// Reads the prompt, while the parties do.
  virtual void begin(const Prompt& /*prompt*/, const std::stop_token& /*stop*/) {}

  /// Gives `sink` a token for each of `draws` to follow `text`, until it wants no more.
  virtual void propose(std::span<const std::int32_t> text, std::span<const std::uint32_t> draws,
                       const TokenSink& sink) = 0;
};

/// Thread-safe.
class DraftSource {
 public:
  virtual ~DraftSource() = default;

  /// It must not outlive this.
  [[nodiscard]] virtual std::unique_ptr<Drafter> start() const = 0;

  /// The time to allow for a draft of `tokens` after a text of about `slots`. It must follow from no text.
  [[nodiscard]] virtual std::chrono::microseconds allowance(int tokens, int slots) const = 0;
};

/// Runs a drafter on a thread of its own, so that nothing that it does can delay an answer.
class DraftSchedule {
 public:
  using Clock = std::chrono::steady_clock;

  DraftSchedule(std::unique_ptr<Drafter> drafter, const Prompt& prompt);

  /// Returns at `due`, and neither before nor after, with as much of the draft as there is by then.
  std::vector<std::int32_t> draft(std::vector<std::int32_t> text, std::vector<std::uint32_t> draws,
                                  Clock::time_point due);

 private:
  struct Job {
    std::vector<std::int32_t> text;
    std::vector<std::uint32_t> draws;
  };

  void work(const std::stop_token& stop, const Prompt& prompt);

  std::unique_ptr<Drafter> drafter_;
  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::optional<Job> job_;
  std::size_t step_ = 0;  ///< Rises when a draft is due, so that a late token goes nowhere.
  std::vector<std::int32_t> proposed_;
  std::jthread thread_;
};

}  // namespace tercet
