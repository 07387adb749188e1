#pragma once

// A party's record of what has been spent. Entries are only ever added. docs/formats.md has the format.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "core/digest.h"
#include "privacy/accounting/budget.h"

namespace tercet::privacy {

class Entries;
class NamedLocks;
struct Entry;
struct StoredAnswer;

struct Spending {
  Charge charge;
  std::uint64_t releases = 0;
};

/// Thread-safe. A change is on the disk when its call returns. Throws bad_input for a damaged file, and
/// `unavailable` for one that cannot be written.
class Ledger {
 public:
  explicit Ledger(const std::filesystem::path& file);
  ~Ledger();

  /// It reads the account's entries only if there are new ones.
  [[nodiscard]] Spending spending(const std::string& account) const;

  /// Those that have entries.
  [[nodiscard]] std::set<std::string> accounts() const;

  /// Drops the stored answers of an account that can make no more releases. Its debits stay.
  void forget_answers(const std::string& account);

  /// A release holds the turn that has its account's name. So can whatever must not overlap one.
  [[nodiscard]] NamedLocks& locks();

  // The rest is for release().

  [[nodiscard]] Entries entries(const std::string& account) const;
  [[nodiscard]] std::optional<StoredAnswer> answer(const std::string& account, const Digest& request) const;

  /// Of the account's stored answers to other requests than this.
  [[nodiscard]] std::uint64_t stored_bytes(const std::string& account, const Digest& request) const;

  /// Takes entries from the peers, whatever the budget.
  void copy(const std::string& account, std::span<const Entry> entries);

  /// Adds the debit unless it is there, and puts `answer`, if any, in place of its request's earlier one.
  /// Returns false, and changes nothing, if the account would then be over its budget.
  [[nodiscard]] bool debit(const std::string& account, const Promise& budget, const Entry& debit,
                           const StoredAnswer* answer);

  /// Binds the answer's debit to it for good. Throws `cheating` if it is bound to another.
  void open(const std::string& account, const StoredAnswer& answer);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::privacy
