#include "privacy/ledger/database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <system_error>

#include "core/error.h"
#include "privacy/ledger/buffered_vfs.h"
#include "privacy/ledger/damage.h"

namespace tercet::privacy {
namespace {

/// How long another process, such as a backup, may keep the file locked.
constexpr int kBusyMilliseconds = 10'000;

// With EXTRA, the removal of the journal, which is the commit, reaches the disk too. A write-ahead log would
// keep deleted rows.
constexpr const char* kSettings =
    "PRAGMA journal_mode = DELETE; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON;"
    "PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY";

// A transaction keeps up to 64 MB of pages, since one that overflows its cache syncs and writes them again
// and again. Otherwise the cache has SQLite's 2 MB, so that checks of a large file see the disk.
constexpr const char* kLargeCache = "PRAGMA cache_size = -64000";
constexpr const char* kSmallCache = "PRAGMA cache_size = -2000";

/// SQLite would let everyone read a file that it creates. Its journal gets the file's permissions.
void create_if_missing(const std::filesystem::path& file) {
  const int descriptor = ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor >= 0) {
    close(descriptor);
  } else if (const int cause = errno; cause != EEXIST) {
    fail(ErrorKind::unavailable, "cannot create ", file.string(), ": ",
         std::generic_category().message(cause), ". Check that its folder exists and can be written.");
  }
}

/// SQLite takes a null pointer for NULL, so an empty text or blob needs an address.
struct Binder {
  sqlite3_stmt* statement;
  int index;

  int operator()(std::int64_t value) const { return sqlite3_bind_int64(statement, index, value); }
  int operator()(double value) const { return sqlite3_bind_double(statement, index, value); }
  int operator()(std::string_view text) const {
    return sqlite3_bind_text64(statement, index, text.empty() ? "" : text.data(), text.size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  int operator()(std::span<const std::byte> bytes) const {
    if (bytes.empty()) return sqlite3_bind_zeroblob(statement, index, 0);
    return sqlite3_bind_blob64(statement, index, bytes.data(), bytes.size(), SQLITE_STATIC);
  }
};

/// Leaves a statement with no lock, no row and no pointer to its parameters.
void rewind(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

}  // namespace

struct Database::State {
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  std::string name;
  int version = 0;
  std::string schema;
  DatabaseOptions options;
  std::string damage;
  std::recursive_mutex mutex;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection{nullptr, sqlite3_close};

  /// By their texts, which are constants of the program. Parsing one takes longer than reading a row.
  std::multimap<std::string, Statement, std::less<>> statements;

  [[noreturn]] void damaged(std::string_view cause) {
    const std::string fault = concat(name, " is damaged or is not Tercet's (", cause, "). ");
    if (options.cure_in_service.empty()) fail(ErrorKind::bad_input, fault, kDamageCure);
    damage = fault + options.cure_in_service;
    fail(ErrorKind::refused, damage);
  }

  void require_sound() const {
    if (!damage.empty()) fail(ErrorKind::refused, damage);
  }

  /// Lets no error of damage escape that is noted in `damage`.
  void noting_damage(const std::function<void()>& work) const {
    try {
      work();
    } catch (const Error&) {
      if (damage.empty()) throw;
    }
  }

  void check(int code) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
    const char* cause = sqlite3_errmsg(connection.get());
    switch (code) {
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        damaged(cause);
      case SQLITE_BUSY:
        fail(ErrorKind::unavailable, name, " is locked by another process. Try again when that has ended.");
      case SQLITE_CANTOPEN:
      case SQLITE_FULL:
      case SQLITE_IOERR:
      case SQLITE_PERM:
      case SQLITE_READONLY: {
        const std::string text = concat("cannot use ", name, ": ", cause,
                                        ". Check its permissions, its folder and the room on its disk.");
        if (code == SQLITE_FULL || code == SQLITE_IOERR) throw NoRoom(ErrorKind::unavailable, text);
        fail(ErrorKind::unavailable, text);
      }
      default:
        fail(ErrorKind::internal, name, ": ", cause);
    }
  }

  void execute(const std::string& statements) {
    require_sound();
    check(sqlite3_exec(connection.get(), statements.c_str(), nullptr, nullptr, nullptr));
  }

  /// One that is not running, since a row's callback may run the same text.
  sqlite3_stmt* prepare(std::string_view sql) {
    for (auto [each, end] = statements.equal_range(sql); each != end; ++each) {
      if (sqlite3_stmt_busy(each->second.get()) == 0) return each->second.get();
    }
    sqlite3_stmt* statement = nullptr;
    check(
        sqlite3_prepare_v2(connection.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr));
    return statements.emplace(sql, Statement(statement, sqlite3_finalize))->second.get();
  }
};

std::int64_t Database::Row::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

double Database::Row::real(int column) const {
  return sqlite3_column_double(statement_, column);
}

std::string Database::Row::text(int column) const {
  const std::span<const std::byte> content = bytes(column);
  return content.empty() ? "" : std::string(reinterpret_cast<const char*>(content.data()), content.size());
}

std::span<const std::byte> Database::Row::bytes(int column) const {
  const auto* data = static_cast<const std::byte*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(const std::filesystem::path& file, int version, std::string_view schema,
                   const DatabaseOptions& options)
    : state_(std::make_unique<State>()) {
  state_->name = file.string();
  state_->version = version;
  state_->schema = schema;
  state_->options = options;
  state_->noting_damage([&] { open(); });
}

void Database::open() {
  const std::filesystem::path file = state_->name;
  const int version = state_->version;
  const DatabaseOptions& options = state_->options;
  create_if_missing(file);
  sqlite3* connection = nullptr;
  // An absolute path is never taken for a URI or for ":memory:".
  const int opened = sqlite3_open_v2(std::filesystem::absolute(file).c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, buffered_vfs());
  state_->connection.reset(connection);
  state_->check(opened);
  sqlite3_busy_timeout(connection, kBusyMilliseconds);
  state_->execute(concat("PRAGMA page_size = ", options.page_bytes, "; ", kSettings));

  const auto number = [&](std::string_view sql) {
    std::int64_t value = 0;
    run(sql, {}, [&](const Row& row) { value = row.integer(0); });
    return value;
  };
  transaction([&] {
    const std::int64_t found = number("PRAGMA user_version");
    if (found == 0 && number("SELECT count(*) FROM sqlite_schema") == 0) {
      state_->execute(concat(state_->schema, "; PRAGMA user_version = ", version));
    } else if (found == 0) {
      state_->damaged("it names no format");
    } else if (const int newest = version + static_cast<int>(options.upgrades.size());
               found < version || found > newest) {
      const std::string fault =
          concat("has format ", found, ", and this release of Tercet reads format ", newest);
      // One flipped bit looks the same.
      if (!options.cure_in_service.empty())
        state_->damaged(concat("it ", fault, ": if a later release wrote it, use that instead"));
      fail(ErrorKind::bad_input, state_->name, ' ', fault,
           ". Use the release that wrote it, or a later one.");
    }
  });
  check_whole();
  transaction([&] {
    for (auto from = number("PRAGMA user_version"); from - version < std::ssize(options.upgrades); ++from)
      state_->execute(concat(options.upgrades.at(from - version), "; PRAGMA user_version = ", from + 1));
  });
}

// A quick_check would pass an index that has lost rows. This looks each row up, so it needs the large cache.
void Database::check_whole() {
  reading([&] {
    run("PRAGMA integrity_check(1)", {}, [&](const Row& row) {
      if (row.text(0) != "ok") state_->damaged("SQLite's check of its pages fails");
    });
  });
}

std::string Database::damage() {
  const std::lock_guard lock(state_->mutex);
  return state_->damage;
}

void Database::replace_if_damaged(const std::filesystem::path& aside) {
  const std::lock_guard lock(state_->mutex);
  state_->noting_damage([&] { check_whole(); });
  if (state_->damage.empty()) return;
  state_->statements.clear();
  state_->connection.reset();
  std::error_code error;
  std::filesystem::rename(state_->name, aside, error);
  if (error) fail(ErrorKind::unavailable, "cannot move ", state_->name, " away: ", error.message());
  std::filesystem::remove(state_->name + "-journal", error);
  state_->damage.clear();
  open();
}

Database::~Database() = default;

std::int64_t Database::run(std::string_view sql, std::initializer_list<Parameter> parameters,
                           const std::function<void(const Row&)>& each_row) {
  const std::lock_guard lock(state_->mutex);
  state_->require_sound();
  sqlite3_stmt* statement = state_->prepare(sql);
  const std::unique_ptr<sqlite3_stmt, void (*)(sqlite3_stmt*)> running(statement, rewind);
  ensure(sqlite3_bind_parameter_count(statement) == static_cast<int>(parameters.size()),
         "wrong number of parameters for ", sql);
  int index = 0;
  for (const Parameter& parameter : parameters)
    state_->check(std::visit(Binder{statement, ++index}, parameter));

  int code = SQLITE_OK;
  try {
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
      if (each_row) each_row(Row(statement));
    }
  } catch (const DamagedRow& fault) {
    state_->damaged(fault.what());
  }
  state_->check(code);
  return sqlite3_stmt_readonly(statement) != 0 ? 0 : sqlite3_changes64(state_->connection.get());
}

void Database::transaction(const std::function<void()>& body) {
  within("BEGIN IMMEDIATE", body);
}

void Database::reading(const std::function<void()>& body) {
  within("BEGIN", body);
}

void Database::within(const char* begin, const std::function<void()>& body) {
  const std::lock_guard lock(state_->mutex);
  state_->require_sound();
  sqlite3* connection = state_->connection.get();
  const bool outermost = sqlite3_get_autocommit(connection) != 0;
  state_->execute(outermost ? begin : "SAVEPOINT part");
  const auto shrink = [](sqlite3* each) { sqlite3_exec(each, kSmallCache, nullptr, nullptr, nullptr); };
  const std::unique_ptr<sqlite3, decltype(shrink)> enlarged(outermost ? connection : nullptr);
  try {
    if (outermost) state_->execute(kLargeCache);
    body();
    state_->execute(outermost ? "COMMIT" : "RELEASE part");
  } catch (...) {
    // This fails where SQLite has rolled back already, as it does after some errors.
    sqlite3_exec(connection, outermost ? "ROLLBACK" : "ROLLBACK TO part; RELEASE part", nullptr, nullptr,
                 nullptr);
    throw;
  }
}

}  // namespace tercet::privacy
