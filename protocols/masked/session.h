#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "core/device.h"
#include "net/peers.h"
#include "protocols/handshake.h"
#include "sharing/masked/lane.h"
#include "sharing/masked/shared.h"

namespace tercet::masked {

/// Who does what in a step. The first evaluator draws its part of dealt values; the second is sent its.
struct Roles {
  int helper = kHelper;
  int first = 0;
  int second = 1;
};

/// A step over many elements, ready to run. protocols/masked/run_step.h builds these.
struct Job {
  std::size_t count = 0;
  int rounds = 0;
  std::array<RoundLayout, kMaxRounds + 1> layout;
  std::function<void(Device&, int pass, const Wires&)> launch;
  std::vector<Buffer> buffers;  ///< Those that the step points into, kept alive until it has run.
  std::optional<Roles> roles;   ///< By default party 2 helps, and the evaluators take turns to be second.
};

/// One party's side of one run of the masked protocol. All three must make the same calls in the same
/// order. It alone draws pads and sends messages.
class Session {
 public:
  /// The keys must never serve another session.
  Session(Peers& peers, Device& device, PairKeys keys)
      : peers_(peers), device_(device), keys_(std::move(keys)) {}

  [[nodiscard]] int party() const { return peers_.self(); }
  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] Local local() const { return {party(), device_}; }

  void run(Job job);

  /// Runs the jobs that `start` begins side by side, so that they share rounds. None may read another's
  /// result, as they run only when `start` has returned.
  void together(const std::function<void()>& start);

  /// Fresh terms of zero, which hide each party's term from either of the others.
  Terms zero_terms(std::size_t count, int fraction);

 private:
  struct Running;

  void run_all(std::vector<Job> jobs);
  Running prepare(Job job);
  void help(std::vector<Running>& jobs);
  void receive_dealt(Running& running);
  void evaluate_round(std::vector<Running>& jobs, int round);
  Buffer draw(int with, std::uint64_t stream, std::size_t bits);
  Buffer receive(int from, std::size_t bits);

  Peers& peers_;
  Device& device_;
  PairKeys keys_;
  std::uint64_t next_stream_ = 0;  // Only ever counts up, so no pad is drawn twice.
  std::array<std::size_t, 2> dealt_bits_{};
  std::optional<std::vector<Job>> waiting_;
};

}  // namespace tercet::masked
