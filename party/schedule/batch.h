#pragma once

#include <atomic>
#include <map>
#include <stop_token>
#include <string>
#include <thread>

#include "net/session_channel.h"
#include "party/schedule/cache_allocator.h"
#include "party/schedule/cache_ceiling.h"
#include "party/schedule/kept_caches.h"
#include "party/schedule/outbox.h"
#include "runtime/generate/shared_decoder.h"

namespace tercet::schedule {

/// How much of a party's cache is taken.
struct CacheUse {
  std::uint64_t pages = 0;
  std::uint64_t bytes = 0;
  std::uint64_t sequences = 0;
  std::uint64_t kept_bytes = 0;  ///< Of conversations between their turns, which are no part of the above.
};

/// Who sent a request, and what it wants to be told of the work.
struct Caller {
  std::string certificate;
  Metering metering = Metering::off;
  std::string client{};         ///< Whom limits are counted for.
  bool sees_load = false;       ///< Whether it may be told the traffic of steps that served others.
  std::stop_token displaced{};  ///< From its place in the party's queue.
};

/// A request that all three parties have confirmed.
struct Member {
  std::string request;  ///< Its id, which all three have confirmed.
  PromptShare prompt;
  Caller caller;
  std::string continues;  ///< The id of the request whose cache it goes on from.
  std::shared_ptr<Outbox> outbox;
  Traffic admission;  ///< What this party sent for it before it had its place.
  std::unique_ptr<CacheAllocator::Reservation> reservation;  ///< At the leader.
};

/// One party's side of one batch: a thread and a session, from the first sequence until none is left.
///
/// Before each step the followers report, and the leader sends a plan. Only a plan, or a sequence's last
/// result, changes what the decoder holds, so the three make the same calls whatever their clients do.
class Batch {
 public:
  struct Setup {
    int party = 0;
    std::shared_ptr<const SharedModel> model;
    BatchId id{};
    std::size_t pages = 0;
    std::size_t sequences = 0;  ///< The most that this party allows.
    std::size_t pace = 1;
    OpenSession open;
    std::function<bool()> stopping;
    std::shared_ptr<CacheAllocator::Account> account;  ///< At the leader.
    std::function<void(const Error&)> on_cheating;
    KeptCaches* kept = nullptr;
  };

  /// Starts the thread. The destructor waits for it, so `stopping` must say yes first unless it is over().
  Batch(Setup setup, CacheAllocator& allocator, CacheCeiling& ceiling, std::uint64_t sequence, Member first);

  /// Holds a member until a plan drops it or it finishes. The leader lets it join at the next step, so it
  /// must add it only when both followers have. Throws if the batch has failed.
  void add(std::uint64_t sequence, Member member);

  [[nodiscard]] bool runs(const SharedModel& model) const { return &model == model_; }
  [[nodiscard]] bool over() const { return over_; }
  [[nodiscard]] CacheUse use() const;

 private:
  struct Held : Member {
    std::optional<Traffic> start;  ///< The batch's counters when it joined.
    Readings readings;
    bool hides_cost = false;  ///< Since it would show the shapes of another certificate's requests.
    std::size_t results = 0;
    std::vector<std::uint64_t> words{};  ///< The client's, for its next result.
  };

  void run();
  void run_steps(SessionChannel& session);
  Plan lead(Peers& peers, bool first);
  Plan follow(Peers& peers);
  Plan decide(std::array<Report, kParties> reports);
  bool take_arrivals();
  [[nodiscard]] Report report() const;
  [[nodiscard]] Standing standing(const Held& held, bool is_stalled) const;
  void notice_company();
  void carry_out(Plan& plan, const Traffic& before, SharedDecoder& decoder,
                 const std::function<void(std::uint64_t)>& make_room);
  bool join(std::uint64_t sequence, SharedDecoder& decoder,
            const std::function<void(std::uint64_t)>& make_room);
  void pass_words(const Plan& plan, Peers& peers, SharedDecoder& decoder);
  std::vector<StepResult> step(const Plan& plan, Meter& meter, SharedDecoder& decoder);
  void deliver(StepResult result, const Traffic& now, SharedDecoder& decoder);
  void remove(std::uint64_t sequence, SharedDecoder& decoder, bool may_keep);
  Held& member(std::uint64_t sequence);

  Setup setup_;
  const SharedModel* const model_ = setup_.model.get();  ///< Only to compare, since the thread lets it go.
  CacheAllocator& allocator_;
  CacheCeiling& ceiling_;
  std::map<std::uint64_t, Held> members_;  ///< The thread's own, oldest first.

  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::map<std::uint64_t, Held> arrivals_;
  CacheUse use_;
  std::optional<Error> ending_;  ///< Why no more may be added.

  std::atomic<bool> over_ = false;
  std::jthread thread_;
};

}  // namespace tercet::schedule
