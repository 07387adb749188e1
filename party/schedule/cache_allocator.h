#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "party/schedule/messages.h"

namespace tercet::schedule {

/// What a request needs of the cache.
struct Need {
  std::shared_ptr<const void> model;  ///< Requests with the same one share a batch.
  std::uint64_t page_bytes = 0;
  std::uint64_t pages = 0;
  Limits limits;
  std::string client{};
};

/// What a batch knows of a request before a step.
struct Standing {
  bool is_stalled = false;  ///< It is paused at an edge, or its client does not read.
  bool can_resume_cheaply = false;
  bool would_start_over = false;  ///< If it gave way, it would make results again that it has made.
};

/// The leader's book of the cache, and the queue for it. Thread-safe.
///
/// A batch keeps the pages that it has used, for reuse, so it is charged its peak until it ends. A request
/// that lacks memory holds up all behind it. The batches then drain and end, so no request starves.
///
/// A request weighs its part of the cache or of its batch's reservations, whichever is more, and a client's
/// share is the weight of those that it has seated. Room goes to the client with the least share, and to
/// equals in rotation. If there is none, other clients' requests give way for it, one at a time: see
/// to_unseat().
class CacheAllocator {
 public:
  using Clock = std::chrono::steady_clock;

  /// A batch's share of the cache, which is free again once nothing holds this.
  struct Account;

  /// A request's pages and its place in a batch, for as long as this lives.
  class Reservation {
   public:
    /// Waits for room. Calls `check` now and then, which ends the wait by throwing.
    /// Throws `refused` at once if the request could not fit even an empty cache.
    Reservation(CacheAllocator& allocator, Need need, const std::function<void()>& check);
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;
    ~Reservation();

    [[nodiscard]] const Place& place() const { return place_; }
    [[nodiscard]] const std::shared_ptr<Account>& account() const { return account_; }

    /// For the batch, before each step.
    void note(const Standing& standing, Clock::time_point now = Clock::now());
    [[nodiscard]] bool must_give_way() const { return must_give_way_; }

   private:
    friend CacheAllocator;

    CacheAllocator& allocator_;
    const Need need_;
    std::shared_ptr<Account> account_;
    Place place_;
    Standing standing_;
    Clock::time_point noted_;
    Clock::duration stalled_{};  ///< In all, or since its last step if it would start over.
    std::atomic<bool> must_give_way_ = false;
  };

  /// Sends later requests to a new batch.
  void close(Account& account);

  /// Does so if the batch has no reservations left, and returns whether it can therefore end.
  bool close_if_empty(Account& account);

  /// Gives up a hold on an account, once its batch has freed its pages.
  void release(std::shared_ptr<Account> account);

  [[nodiscard]] std::size_t waiting() const;

 private:
  [[nodiscard]] std::shared_ptr<Account> open_account(const Need& need) const;
  [[nodiscard]] bool finds_batch_full(const Need& need) const;
  [[nodiscard]] std::uint64_t share(const std::string& client, const Need& waiting) const;
  [[nodiscard]] bool has_turn(const Need& need) const;
  [[nodiscard]] Reservation* to_unseat(const Need& need) const;
  [[nodiscard]] static std::uint64_t weight(const Reservation& reservation, const Need& waiting);
  [[nodiscard]] bool fits(const Need& need) const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::weak_ptr<Account>> accounts_;
  std::list<const Need*> line_;
  std::list<Reservation*> reservations_;  ///< The newest first.
  std::uint64_t next_sequence_ = 0;
};

}  // namespace tercet::schedule
