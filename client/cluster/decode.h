#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "api/wire.h"
#include "client/cluster/calls.h"
#include "client/cluster/cluster.h"

namespace tercet {

/// The client's side of one request to a decoder. It is cancelled if it is destroyed before finish().
class Decoding {
 public:
  /// Shares the prompt, and waits for the first reply of each party. `edges` are as in Pacing.
  Decoding(const Connections& connections, const ClientConfig& config, const RemoteModel& model,
           const Prompt& prompt, Metering metering, std::span<const int> edges);
  ~Decoding() { cancel(); }

  /// The three shares of the next token, or of the next rows of logits, after compare_copies().
  std::array<ResultShare, kParties> next();

  /// Tells the parties whether to go on, if they have paused after what next() gave last. Returns whether
  /// they had.
  bool answer_pause(bool goes_on);

  /// With drafts, the parties pause after every result but the last. Nothing ends the request.
  void answer_step(const std::optional<DraftStep>& step);

  /// Waits for the parties to end the call, after the last reply. A failure then loses nothing, so it is not
  /// reported unless it is `cheating`.
  void finish();

  /// Up to what next() gave last.
  [[nodiscard]] const SequenceCost& cost() const { return cost_; }

  /// Tells `pacing` what it asks for.
  void report(const Pacing& pacing) const;

 private:
  void read_all(const std::array<v1::DecodeRequest, kParties>& requests);
  void read_from(int party, rpc::Call& call);
  void tell_leader(const rpc::Pieces& wish, bool goes_on);
  void await_replies(std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool all_replied() const;
  void cancel();

  const ClientConfig& config_;
  const Protocol protocol_;
  const bool drafts_;
  Calls calls_;
  std::string session_;
  StepPads pads_;
  std::vector<std::uint64_t> words_;  ///< Of the last drafted step.
  rpc::Call* leader_ = nullptr;
  std::deque<int> wishes_;  ///< The edges still to come, and then all the tokens.
  int taken_ = 0;
  std::uint64_t own_bytes_ = 0;
  SequenceCost cost_;
  std::size_t values_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<std::deque<v1::DecodeReply>, kParties> replies_;
  bool cancelled_ = false;
  bool wants_no_more_ = false;
  bool gave_way_ = false;
  bool lost_cache_ = false;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::jthread reader_;
};

/// These pass a request's results to `sink`, until it wants no more or there are none.
SequenceCost take_tokens(Decoding& decoding, const ModelCard& card, const Prompt& prompt,
                         const TokenSink& sink, const Pacing& pacing);
SequenceCost take_steps(Decoding& decoding, const ModelCard& card, const Prompt& prompt, const StepSink& sink,
                        const Pacing& pacing);
SequenceCost take_logits(Decoding& decoding, const ModelCard& card, const Prompt& prompt,
                         const LogitSink& sink);

}  // namespace tercet
