#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "client/cluster.h"
#include "client/cluster/calls.h"
#include "party/wire.h"

namespace tercet {

/// The client's side of one request to a decoder. It is cancelled if it is destroyed before finish().
class Decoding {
 public:
  /// Shares the prompt, and waits for the first reply of each party.
  Decoding(const Connections& connections, const ClientConfig& config, const RemoteModel& model,
           const Prompt& prompt, Metering metering);
  ~Decoding() { cancel(); }

  /// The three shares of the next token, or of the next rows of logits, after compare_copies().
  std::array<ResultShare, kParties> next();

  /// Waits for the parties to end the call, after the last reply. A failure then loses nothing, so it is not
  /// reported unless it is `cheating`.
  void finish();

  /// Up to what next() gave last.
  [[nodiscard]] const SequenceCost& cost() const { return cost_; }

 private:
  void read_all(const std::array<v1::DecodeRequest, kParties>& requests);
  void read_from(int party, rpc::Call& call);
  void await_replies(std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool all_replied() const;
  void cancel();

  const ClientConfig& config_;
  const Protocol protocol_;
  Calls calls_;
  std::uint64_t own_bytes_ = 0;
  SequenceCost cost_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<std::deque<v1::DecodeReply>, kParties> replies_;
  bool cancelled_ = false;
  bool ended_ = false;
  std::exception_ptr failure_;
  std::jthread reader_;
};

/// These pass a request's results to `sink`, until it wants no more or there are none.
SequenceCost take_tokens(Decoding& decoding, const ModelCard& card, const Prompt& prompt,
                         const TokenSink& sink);
SequenceCost take_logits(Decoding& decoding, const ModelCard& card, const Prompt& prompt,
                         const LogitSink& sink);

}  // namespace tercet
