#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "core/block_pool.h"
#include "party/serve/party_context.h"
#include "runtime/prepare/preparation.h"

namespace tercet {

/// A party's preparations for requests to encoders, in bounded memory. Thread-safe.
///
/// Party 0 remembers the kinds of the latest requests. While it has no request, it calls on the others to
/// prepare for one more of them. An entry keeps the session in which it was made open, so when a link is lost
/// or one party drops its entry, the others see that session fail and drop theirs.
class PreprocessingPool {
 public:
  /// `idle` says whether this party has no request of any kind.
  PreprocessingPool(const PartyContext& context, const PartyConfig& config, std::function<bool()> idle);
  ~PreprocessingPool();

  /// What party 0 calls.
  [[nodiscard]] MethodHandler method();

  /// Runs a request, from the pool if it can.
  [[nodiscard]] v1::RunReply serve(const v1::RunRequest& request,
                                   const std::shared_ptr<const SharedModel>& model, const BatchShare& input,
                                   JointCall& joint);

  [[nodiscard]] v1::PoolUse use();

 private:
  using Clock = std::chrono::steady_clock;

  struct Kind {
    std::string model;
    std::string sharing;
    RequestShape shape;
    std::string client{};  ///< At party 0. A hit would otherwise tell a client which shapes others have sent.

    bool operator==(const Kind&) const = default;
  };
  struct Wish {
    Kind kind;
    std::weak_ptr<const SharedModel> model;
    Clock::time_point not_before;  ///< After a failure. Another such request ends the wait,
    bool too_large = false;        ///< unless it did not fit an empty pool.
  };
  struct Entry;

  [[nodiscard]] std::unique_ptr<Entry> open(const std::string& id);
  void prepare(Entry& entry, const std::shared_ptr<const SharedModel>& model);
  void store(std::unique_ptr<Entry>& entry);
  [[nodiscard]] std::unique_ptr<Entry> take(const Kind& kind, std::string_view id);
  [[nodiscard]] std::shared_ptr<std::byte> take_block();

  void follow(rpc::ServerCall& call);
  void tend(const std::stop_token& stop);
  void lead(const Wish& wish, const std::stop_token& stop);
  void wish_for(Wish wish);
  void give_up(const Kind& kind, const Error& error, bool no_room);

  // With the lock held.
  void sweep();
  [[nodiscard]] const Entry* find(const Kind& kind) const;
  [[nodiscard]] std::optional<Wish> next_wish() const;

  const PartyContext& context_;
  const std::function<bool()> idle_;
  const std::size_t most_blocks_;
  const std::shared_ptr<BlockPool> memory_;
  std::atomic<std::size_t> blocks_ = 0;  ///< Of entries that are being made, are ready or are being used.
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  std::list<std::unique_ptr<Entry>> entries_;
  std::list<Wish> wishes_;  ///< The latest first.
  bool filling_ = false;
  std::string problem_;
  std::jthread thread_;
};

}  // namespace tercet
