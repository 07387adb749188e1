#pragma once

// What a ledger knows of one account: a set that only grows, and that the parties keep alike.

#include <map>
#include <optional>
#include <vector>

#include "core/digest.h"
#include "net/peers.h"
#include "privacy/ledger/ledger.h"
#include "protocols/batch_share.h"

namespace tercet::privacy {

/// A debit, or an opening, which binds a debit to the one stored answer that it pays for.
struct Entry {
  Digest agreement{};   ///< Names one computation of an answer.
  Digest opens{};       ///< An opening has the debit's id here, and zeros below.
  Digest request{};     ///< The hash of the request id, or zeros.
  Digest parameters{};  ///< As Release has them.
  Charge charge;
  std::uint64_t records = 0;

  /// The hash of all the above, so that nobody can pass another entry off as this one.
  [[nodiscard]] Digest id() const;
  [[nodiscard]] bool is_debit() const { return opens == Digest{}; }

  /// False for one that could lower a total, overflow it, or change in being stored.
  [[nodiscard]] bool valid() const;
};

/// One party's share of an answer that has a request id.
struct StoredAnswer {
  Digest debit{};
  Digest agreement{};
  std::uint64_t records = 0;
  ResultShare share;
};

/// An account with this many makes no more releases.
inline constexpr std::size_t kMostEntries = std::size_t{1} << 20;

class Entries {
 public:
  /// The entry must be valid. Returns whether it is new.
  bool add(const Entry& entry) { return entries_.emplace(entry.id(), entry).second; }

  [[nodiscard]] const std::map<Digest, Entry>& by_id() const { return entries_; }

  /// Equal just for equal sets.
  [[nodiscard]] Digest position() const;

  /// Rounded up, and a function of the charges alone, whatever their order.
  [[nodiscard]] Spending spending() const;

  /// Whether this request was debited with other parameters.
  [[nodiscard]] bool conflicts(const Digest& request, const Digest& parameters) const;

  /// Whether the debit is bound to no answer but this one.
  [[nodiscard]] bool may_open(const Digest& debit, const Digest& agreement) const;

  /// An earlier debit for the same request and parameters that covers the charge and was never opened.
  [[nodiscard]] std::optional<Entry> unused_debit(const Entry& wanted) const;

 private:
  std::map<Digest, Entry> entries_;
};

/// Adds to `own` what the peers have and it lacks, and returns that. One round if they have the same. The
/// parties must be known to mean one account. Throws `cheating` for an entry that is not valid, or too many.
std::vector<Entry> reconcile(Peers& peers, Entries& own);

}  // namespace tercet::privacy
