#pragma once

// The one way in which a noised result leaves the parties:
//
//     agree → map → clip → check → sum → noise → debit → verify → open
//
// Those from map to noise are a Computation's. docs/privacy-design.md has the argument for the others.

#include <functional>
#include <optional>
#include <string>

#include "privacy/computation.h"
#include "privacy/ledger/ledger.h"
#include "protocols/protocol.h"

namespace tercet::privacy {

struct StoredAnswer;

/// Keeps an account's stored answers so that any two parties hold them. The three call each function
/// together, while they have the account's turn. A request is known by the hash of its id.
class AnswerShelf {
 public:
  virtual ~AnswerShelf() = default;

  [[nodiscard]] virtual std::optional<StoredAnswer> find(const Digest& request) = 0;

  /// In place of the request's earlier answer.
  virtual void keep(const Digest& request, const StoredAnswer& answer) = 0;

  /// Of this party's summands of the answers to other requests than this.
  [[nodiscard]] virtual std::uint64_t bytes(const Digest& request) = 0;
};

struct Account {
  Ledger* ledger = nullptr;
  std::string name;  ///< The same at all three parties.
  Promise budget;
  std::string title;  ///< What an error calls it, such as `collection "notes"`.

  /// Once its stored answers take this much, it stores no more.
  std::uint64_t most_stored_bytes = 256 << 20;

  /// Without one, answers go in the ledger, which keeps the newest for a day. A party's lost disk loses them.
  AnswerShelf* shelf = nullptr;

  /// Whether an answer that finds no room goes in the ledger. Otherwise its release is refused.
  bool overflows = false;
};

/// What a party is about to release.
struct Prepared {
  Computation computation;
  std::uint64_t records = 0;
  std::string record_set;  ///< Names the records that it reads, where the agenda's input does not.

  /// Draws the number that a charged release reports in place of `records`. It is called after the
  /// computation, so under aby3 this draw is paid for too.
  std::function<std::uint64_t()> noised_records{};
};

struct Release {
  std::string session;             ///< The same at all three parties, and new for each call.
  std::optional<Account> account;  ///< Without one, nothing is debited or stored.

  /// If it is not empty, the answer is stored, and a later release with this id and these `parameters` gives
  /// it again, free. The same id with other parameters is bad input.
  std::string request_id;
  Digest parameters{};

  /// Called once the release has its account to itself, unless a stored answer serves. It may talk to the
  /// peers.
  std::function<Prepared()> prepare;

  /// Called now and then during a wait, which it ends by throwing.
  std::function<void()> check;

  /// Called under aby3 before the noise is paid for. A caller that leaves after that must not stop the
  /// release.
  std::function<void()> outlast_caller{};

  /// Told how many entries the ledger has taken on its peers' word, if any.
  std::function<void(std::size_t)> on_copied{};

  Protocol protocol = Protocol::masked;
};

struct Released {
  ResultShare share;  ///< All three parties have debited it. It is for the receiver alone.
  std::uint64_t records = 0;
  bool repeated = false;  ///< It is a stored answer.
  Spending spending;      ///< Of the account, with this release.
};

/// One party's part. Throws `refused` if the budget does not allow it, and `cheating` if the parties were
/// asked for different things. Releases from one account take turns, in the order that party 0 gives.
Released release(Peers& peers, const Release& request);

}  // namespace tercet::privacy
