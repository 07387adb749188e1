#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "party/schedule/messages.h"

namespace tercet::schedule {

/// What a request needs of the cache.
struct Need {
  std::shared_ptr<const void> model;  ///< Requests with the same one share a batch.
  std::uint64_t page_bytes = 0;
  std::uint64_t pages = 0;
  Limits limits;
};

/// The leader's book of the cache, and the queue for it. Thread-safe.
///
/// A batch keeps the pages that it has used, for reuse, so it is charged its peak until it ends. A request
/// that lacks memory holds up all behind it. The batches then drain and end, so no request starves.
class Seating {
 public:
  /// A batch's share of the cache, which is free again once nothing holds this.
  struct Account;

  /// A request's pages and its place in a batch, for as long as this lives.
  class Seat {
   public:
    /// Waits for room, in order of arrival. Calls `check` now and then, which ends the wait by throwing.
    /// Throws `refused` at once if the request could not fit even an empty cache.
    Seat(Seating& seating, Need need, const std::function<void()>& check);
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    [[nodiscard]] const Place& place() const { return place_; }
    [[nodiscard]] const std::shared_ptr<Account>& account() const { return account_; }

   private:
    Seating& seating_;
    const Need need_;
    std::shared_ptr<Account> account_;
    Place place_;
  };

  /// Sends later requests to a new batch.
  void close(Account& account);

  /// Does so if the batch has no seats left, and returns whether it can therefore end.
  bool close_if_empty(Account& account);

  /// Gives up a hold on an account, once its batch has freed its pages.
  void release(std::shared_ptr<Account> account);

  [[nodiscard]] std::size_t waiting() const;

 private:
  [[nodiscard]] std::shared_ptr<Account> open_account(const Need& need) const;
  [[nodiscard]] bool has_turn(const Need& need) const;
  [[nodiscard]] bool fits(const Need& need) const;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::weak_ptr<Account>> accounts_;
  std::list<const Need*> line_;
  std::uint64_t next_sequence_ = 0;
};

}  // namespace tercet::schedule
