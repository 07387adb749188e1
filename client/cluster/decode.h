#pragma once

#include "client/cluster.h"
#include "client/cluster/calls.h"

namespace tercet {

/// The client's side of one request to a decoder. It is cancelled if it is destroyed before finish().
class Decoding {
 public:
  /// Shares the prompt, and waits for the first reply.
  Decoding(Dialer& dialer, const RemoteModel& model, const Prompt& prompt);

  /// The three shares of the next token, or of the next rows of logits.
  const std::array<ResultShare, kParties>& next();

  /// Waits for the parties to end the call, after the last reply.
  void finish();

  /// Up to the last reply read.
  [[nodiscard]] const SequenceCost& cost() const { return cost_; }

 private:
  using Clock = std::chrono::steady_clock;

  void start(const Connections& connections, const RemoteModel& model, const Prompt& prompt);
  void read(const std::function<void(int party, rpc::Call& call)>& before);

  const ClientConfig& config_;
  std::unique_ptr<Calls> calls_;
  std::array<ResultShare, kParties> shares_;
  bool taken_ = false;  ///< Whether next() has given `shares_`.
  std::uint64_t own_bytes_ = 0;
  SequenceCost cost_;
  Clock::time_point last_read_;
  bool kept_waiting_ = false;  ///< The caller has once paused for longer than the parties wait.
};

}  // namespace tercet
