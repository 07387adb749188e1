#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <limits>
#include <mutex>
#include <optional>

#include "net/peers.h"
#include "protocols/batch_share.h"
#include "protocols/meter/readings.h"
#include "tercet/error.h"

namespace tercet::schedule {

/// What one step gives a client.
struct Delivery {
  ResultShare share;
  Traffic traffic;  ///< This party's, for the request so far. Zero if its client may not be told.
  std::optional<Readings> readings;    ///< With the first and the last result, if the client asked.
  std::vector<std::uint64_t> words{};  ///< The client's for this step, if it drafts.
};

/// What a client tells the leader at a pause.
struct Wish {
  std::size_t results = 0;             ///< How many it wants so far. No more than before ends the request.
  std::vector<std::uint64_t> words{};  ///< For the next step, if it drafts.
};

/// A request's client, as one party sees it.
struct Reader {
  std::function<bool()> gone;                    ///< Whether it has cancelled or vanished.
  std::function<bool(const Delivery&)> deliver;  ///< May wait for it. Returns false once it is gone.

  /// At the leader, waits for its next wish. Without this it wants all.
  std::function<Wish()> ask{};
};

inline constexpr std::size_t kAllResults = std::numeric_limits<std::size_t>::max();

/// A sequence's results on their way from its batch to its client. The batch never waits for it.
class Outbox {
 public:
  Outbox(std::size_t backlog_bytes, std::size_t wanted) : backlog_bytes_(backlog_bytes), wanted_(wanted) {}

  /// For the request's thread. Delivers results until the last. If the client leaves or wants no more,
  /// returns the party at which that was seen, or else kGaveWay or kCacheLost. Throws the batch's
  /// failure.
  std::optional<int> drain(int self, const Reader& reader);

  /// Says that nobody will take any more results.
  void withdraw();

  // For the batch's thread.
  void put(Delivery delivery, bool last);
  void drop(int party);
  void fail(const Error& error);
  [[nodiscard]] bool withdrawn() const;
  [[nodiscard]] std::vector<std::uint64_t> words() const;  ///< Of the last wish.

  /// Whether it has had all that is wanted so far, or holds more than its backlog. One result, however large,
  /// never counts, so that a step can run while the one before it is being sent.
  [[nodiscard]] bool behind() const;

 private:
  const std::size_t backlog_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Delivery> results_;  ///< The first stays until it has been delivered.
  std::size_t bytes_ = 0;
  std::size_t wanted_;
  std::vector<std::uint64_t> words_;
  std::size_t made_ = 0;
  bool complete_ = false;
  bool withdrawn_ = false;
  std::optional<int> dropped_at_;
  std::optional<Error> failure_;
};

}  // namespace tercet::schedule
