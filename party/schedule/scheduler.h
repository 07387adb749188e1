#pragma once

#include "party/schedule/batch.h"

namespace tercet::schedule {

/// A request to a decoder, at one party.
struct Request {
  struct Job {
    std::shared_ptr<const SharedModel> model;
    PromptShare prompt;
    Caller caller;
    std::string continues{};  ///< The id of the same caller's request whose cache it goes on from.
  };

  std::string id;  ///< The same at all three parties, and not that of any other request.

  /// Called once the other parties know of the request, so it may be slow. They hear of what it throws.
  std::function<Job()> prepare;
  Reader reader;

  /// Called before `prepare`. It may wait, calling its argument now and then, and refuses by throwing.
  std::function<void(const std::function<void()>& check)> enter = [](const auto& /*check*/) {};

  std::size_t wanted = kAllResults;  ///< Before the reader is asked. At least 1.
};

/// The name of the session on which a request is admitted.
std::string admission_session(const std::string& request);

/// One party's side of continuous batching, for all its decoders. Thread-safe.
///
/// A request is admitted on a session of its own, so that whatever is wrong with it fails it alone:
///   1. All three confirm that they were sent the same request and consistent shares.
///   2. Each follower sends the leader its limits, which also says that it has seen no fault.
///   3. The leader waits for room, and sends the request's place.
///   4. Each follower hands the request to that batch, and sends a receipt. Then the leader does the same.
/// A party stops heeding the client's cancellation before it sends its message of 2 or 3, and heeds it again
/// through the batch's reports. So no client can leave a request with only some of the three.
class Scheduler {
 public:
  struct Options {
    int party = 0;
    Limits limits;
    OpenSession open;
    std::size_t backlog_bytes = std::size_t{16} << 20;  ///< A sequence pauses with more than this unread.
    std::function<void(const Error&)> on_cheating{};    ///< Told why a batch ended, if that is why.
    OpenSession open_batch = open;
    KeptCaches::Limits kept{};
  };

  explicit Scheduler(Options options) : options_(std::move(options)) {}

  /// Every call of serve() must have returned.
  ~Scheduler() { stop(); }

  /// Runs a request to its end, on the calling thread. If its client leaves first, returns the party at which
  /// that was seen, or else kGaveWay or kCacheLost.
  std::optional<int> serve(const Request& request);

  /// Fails all requests and batches soon, and any later ones.
  void stop() { stopping_ = true; }

  [[nodiscard]] CacheUse use() const;
  [[nodiscard]] std::size_t waiting() const { return allocator_.waiting(); }

 private:
  void admit(const Request& request, const std::shared_ptr<Outbox>& outbox);
  void add(std::shared_ptr<const SharedModel> model, const Place& place, Member member);

  const Options options_;
  std::atomic<bool> stopping_ = false;
  CacheAllocator allocator_;
  CacheCeiling ceiling_{options_.limits.cache_bytes};
  KeptCaches kept_{options_.kept};
  mutable std::mutex mutex_;
  std::map<BatchId, Batch> batches_;
};

}  // namespace tercet::schedule
