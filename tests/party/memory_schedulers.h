#pragma once

#include <future>

#include "party/schedule/scheduler.h"
#include "tests/party/tiny_decoder.h"

namespace tercet::test {

/// Three schedulers with tiny_decoder(), joined by in-memory networks.
class MemorySchedulers {
 public:
  explicit MemorySchedulers(const std::array<schedule::Limits, kParties>& limits,
                            std::size_t backlog_bytes = 1 << 20);
  ~MemorySchedulers();

  schedule::Scheduler& operator[](int party) { return *schedulers_.at(party); }
  [[nodiscard]] std::shared_ptr<const SharedModel> model(int party) const;

  /// Waits until all three hold this many sequences.
  void await_sequences(std::uint64_t count);

  /// No batch starts until party 0 has admitted this many requests in all.
  std::atomic<int> hold_until = 0;
  std::atomic<int> batches = 0;  ///< That party 0 has started.

 private:
  struct Network;
  class Session;
  std::unique_ptr<SessionChannel> open(int party, const std::string& id, std::function<bool()> cancelled);

  std::atomic<int> admitted_ = 0;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Network>> networks_;
  std::array<std::unique_ptr<schedule::Scheduler>, kParties> schedulers_;
};

/// One request at all three, whose conduct towards each party a test controls.
class MemoryClient {
 public:
  MemoryClient(MemorySchedulers& parties, const Prompt& prompt, bool reading = true,
               const schedule::Caller& caller = {})
      : MemoryClient(parties, share_prompt(prompt), reading, caller) {}
  MemoryClient(MemorySchedulers& parties, const std::array<PromptShare, kParties>& shares,
               bool reading = true, const schedule::Caller& caller = {});
  ~MemoryClient();

  /// Waits for the end at one party, and gives what serve() did.
  std::optional<int> end(int party) { return ends_.at(party).get(); }

  /// These wait for the end at all three.
  Tokens tokens();
  std::vector<std::uint32_t> rounds();  ///< As counted at each result.
  std::vector<std::uint64_t> bytes();   ///< Likewise, of all three.
  std::optional<Readings> readings();   ///< Party 0's, with the last result.

  std::array<std::atomic<bool>, kParties> gone{};
  std::atomic<bool> reads_party_one;
  std::atomic<std::size_t> results = 0;  ///< From party 0.

 private:
  std::array<std::vector<schedule::Delivery>, kParties> deliveries_;
  std::array<std::shared_future<std::optional<int>>, kParties> ends_;
};

}  // namespace tercet::test
