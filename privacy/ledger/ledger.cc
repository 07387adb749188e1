#include "privacy/ledger/ledger.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "core/error.h"
#include "privacy/exchange.h"
#include "privacy/kept_answers.h"
#include "privacy/ledger/database.h"
#include "privacy/ledger/entries.h"
#include "privacy/ledger/named_locks.h"

namespace tercet::privacy {
namespace {

constexpr int kFormat = 1;
constexpr std::string_view kSchema = R"(
CREATE TABLE entries (
  account TEXT NOT NULL, id BLOB NOT NULL, agreement BLOB NOT NULL, opens BLOB NOT NULL, request BLOB NOT NULL,
  parameters BLOB NOT NULL, shift_squared REAL NOT NULL, pure_epsilon REAL NOT NULL, samples REAL NOT NULL,
  records INTEGER NOT NULL, PRIMARY KEY (account, id)) WITHOUT ROWID;
CREATE TABLE answers (
  account TEXT NOT NULL, request BLOB NOT NULL, debit BLOB NOT NULL, agreement BLOB NOT NULL,
  records INTEGER NOT NULL, bits INTEGER NOT NULL, fraction INTEGER NOT NULL, words BLOB NOT NULL,
  checksum BLOB NOT NULL, PRIMARY KEY (account, request)))";

// An answer's rowid is the time at which it was stored, in microseconds. Those below kFirstDated only count
// rows: they are collections' answers from before these had a shelf, and stay.
constexpr std::int64_t kFirstDated = std::int64_t{1} << 40;

std::int64_t microseconds_now() {
  using namespace std::chrono;
  return std::max(kFirstDated, duration_cast<microseconds>(system_clock::now().time_since_epoch()).count());
}

/// One of the wrong size reads as zeros, which the row's hash then shows up.
Digest digest_in(const Database::Row& row, int column) {
  Digest digest{};
  if (const auto bytes = row.bytes(column); bytes.size() == digest.size())
    std::ranges::copy(bytes, digest.begin());
  return digest;
}

Digest checksum(const Digest& request, const StoredAnswer& answer) {
  return Sha256()
      .add("tercet stored answer 1")
      .add(request)
      .add(answer.debit)
      .add(answer.agreement)
      .add(bytes_of(answer.records))
      .add(bytes_of(answer.share.bits))
      .add(bytes_of(answer.share.fraction))
      .add(std::as_bytes(std::span(answer.share.words)))
      .finish();
}

}  // namespace

struct Ledger::State {
  explicit State(const std::filesystem::path& file) : name(file.string()), database(file, kFormat, kSchema) {
    erase_expired();
    sweeper = std::jthread([this](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any stopped;
      while (!stopped.wait_for(lock, stop, std::chrono::minutes(10), [&] { return stop.stop_requested(); }))
        erase_expired();
    });
  }

  void erase_expired() {
    try {
      database.run("DELETE FROM answers WHERE rowid >= ? AND rowid < ?",
                   {kFirstDated, microseconds_now() - kAnswersLife.count()});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // It is tried again, and releases report the fault.
    }
  }

  void store(const std::string& account, const Digest& request, const StoredAnswer& answer) {
    database.run(
        "DELETE FROM answers WHERE rowid IN (SELECT id FROM (SELECT rowid AS id, sum(length(words) + ?) "
        "OVER (ORDER BY rowid DESC) AS bytes FROM answers WHERE account = ? AND rowid >= ?) WHERE bytes > ?)",
        {kAnswerRowBytes, account, kFirstDated, kMostDatedBytes});
    const auto& [bits, fraction, words] = answer.share;
    database.run(
        "INSERT OR REPLACE INTO answers (rowid, account, request, debit, agreement, records, bits, fraction, "
        "words, checksum) VALUES (max(?, (SELECT ifnull(max(rowid), 0) + 1 FROM answers)), ?, ?, ?, ?, ?, ?, "
        "?, ?, ?)",
        {microseconds_now(), account, request, answer.debit, answer.agreement,
         static_cast<std::int64_t>(answer.records), std::int64_t{bits}, std::int64_t{fraction},
         std::as_bytes(std::span(words)), checksum(request, answer)});
  }

  void require_intact(bool intact) const {
    if (intact) return;
    fail(ErrorKind::bad_input, name, " is damaged: a row does not match its hash. ", kDamageCure);
  }

  void insert(const std::string& account, const Entry& entry) {
    ensure(entry.valid(), "a ledger entry is not valid");
    database.run("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 {account, entry.id(), entry.agreement, entry.opens, entry.request, entry.parameters,
                  entry.charge.shift_squared, entry.charge.pure_epsilon, entry.charge.samples,
                  static_cast<std::int64_t>(entry.records)});
  }

  std::string name;
  Database database;
  NamedLocks locks;

  /// Entries are only ever added, by any process, so their number tells whether a total is out of date.
  struct Total {
    std::size_t entries = 0;
    Spending spending;
  };
  std::mutex totals_mutex;
  std::map<std::string, Total> totals;

  std::jthread sweeper;  // Last, since it uses the rest.
};

Ledger::Ledger(const std::filesystem::path& file) : state_(std::make_unique<State>(file)) {}

Ledger::~Ledger() = default;

Spending Ledger::spending(const std::string& account) const {
  const std::lock_guard lock(state_->totals_mutex);
  std::size_t count = 0;
  state_->database.run("SELECT count(*) FROM entries WHERE account = ?", {account},
                       [&](const Database::Row& row) { count = row.integer(0); });
  if (count == 0) return {};
  State::Total& total = state_->totals[account];
  if (total.entries != count) {
    const Entries all = entries(account);
    total = {all.by_id().size(), all.spending()};
  }
  return total.spending;
}

std::set<std::string> Ledger::accounts() const {
  std::set<std::string> names;
  state_->database.run("SELECT DISTINCT account FROM entries", {},
                       [&](const Database::Row& row) { names.insert(row.text(0)); });
  return names;
}

void Ledger::forget_answers(const std::string& account) {
  state_->database.run("DELETE FROM answers WHERE account = ?", {account});
}

NamedLocks& Ledger::locks() {
  return state_->locks;
}

Entries Ledger::entries(const std::string& account) const {
  Entries entries;
  state_->database.run(
      "SELECT id, agreement, opens, request, parameters, shift_squared, pure_epsilon, samples, records "
      "FROM entries WHERE account = ?",
      {account}, [&](const Database::Row& row) {
        const Entry entry{.agreement = digest_in(row, 1),
                          .opens = digest_in(row, 2),
                          .request = digest_in(row, 3),
                          .parameters = digest_in(row, 4),
                          .charge = {row.real(5), row.real(6), row.real(7)},
                          .records = static_cast<std::uint64_t>(row.integer(8))};
        state_->require_intact(entry.valid() && entries.add(entry) &&
                               entries.by_id().contains(digest_in(row, 0)));
      });
  return entries;
}

std::optional<StoredAnswer> Ledger::answer(const std::string& account, const Digest& request) const {
  std::optional<StoredAnswer> found;
  state_->database.run(
      "SELECT debit, agreement, records, bits, fraction, words, checksum FROM answers "
      "WHERE account = ? AND request = ?",
      {account, request}, [&](const Database::Row& row) {
        StoredAnswer answer{.debit = digest_in(row, 0),
                            .agreement = digest_in(row, 1),
                            .records = static_cast<std::uint64_t>(row.integer(2)),
                            .share = {.bits = static_cast<int>(row.integer(3)),
                                      .fraction = static_cast<int>(row.integer(4))}};
        const std::span<const std::byte> stored = row.bytes(5);
        answer.share.words.resize(stored.size() / sizeof(std::uint64_t));
        const std::span<std::byte> words = std::as_writable_bytes(std::span(answer.share.words));
        std::copy_n(stored.begin(), words.size(), words.begin());
        state_->require_intact(checksum(request, answer) == digest_in(row, 6));
        found = std::move(answer);
      });
  return found;
}

std::uint64_t Ledger::stored_bytes(const std::string& account, const Digest& request) const {
  std::uint64_t bytes = 0;
  state_->database.run("SELECT sum(length(words)) FROM answers WHERE account = ? AND request != ?",
                       {account, request}, [&](const Database::Row& row) { bytes = row.integer(0); });
  return bytes;
}

void Ledger::copy(const std::string& account, std::span<const Entry> entries) {
  if (entries.empty()) return;
  state_->database.transaction([&] {
    for (const Entry& entry : entries) state_->insert(account, entry);
  });
}

bool Ledger::debit(const std::string& account, const Promise& budget, const Entry& debit,
                   const StoredAnswer* answer) {
  ensure(debit.valid(), "a debit is not valid");
  bool fits = false;
  state_->database.transaction([&] {
    Entries after = entries(account);
    after.add(debit);
    fits = within(after.spending().charge, budget);
    if (!fits) return;
    state_->insert(account, debit);
    if (answer != nullptr) state_->store(account, debit.request, *answer);
  });
  return fits;
}

void Ledger::open(const std::string& account, const StoredAnswer& answer) {
  state_->database.transaction([&] {
    if (!entries(account).may_open(answer.debit, answer.agreement)) {
      fail(ErrorKind::cheating, state_->name, " shows that this debit has paid for another answer");
    }
    state_->insert(account, {.agreement = answer.agreement, .opens = answer.debit});
  });
}

}  // namespace tercet::privacy
