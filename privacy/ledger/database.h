#pragma once

// The little of SQLite that a party needs.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tercet/error.h"

struct sqlite3_stmt;

namespace tercet::privacy {

/// For a party whose file is damaged.
inline constexpr std::string_view kDamageCure =
    "Stop this party, move the file away, start it again, and refill it with `tercet cluster recover`.";

/// The disk did not take a write.
struct NoRoom : Error {
  using Error::Error;
};

struct DatabaseOptions {
  int page_bytes = 4096;  ///< For a new file.

  /// What turns each format into the next. A file is brought to the last as it is opened.
  std::vector<std::string> upgrades{};

  /// If it is given, a damaged file opens, and every use of it throws `refused` with this cure.
  std::string cure_in_service{};
};

/// One file. Calls are thread-safe. A change is on the disk when its call or its transaction returns, and
/// what is deleted is overwritten, though not the copies that SQLite may have left in moving the start of a
/// row between pages. Failures name the file: `unavailable` for a full or failing disk.
class Database {
 public:
  using Parameter = std::variant<std::int64_t, double, std::string_view, std::span<const std::byte>>;

  /// Valid during the callback that is given it.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

    [[nodiscard]] std::int64_t integer(int column) const;
    [[nodiscard]] double real(int column) const;
    [[nodiscard]] std::string text(int column) const;
    [[nodiscard]] std::span<const std::byte> bytes(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  /// Creates the file, readable by its owner alone, with `schema` if it is missing. Throws bad_input for one
  /// that is damaged, or whose format is neither `version` nor an upgrade of it.
  Database(const std::filesystem::path& file, int version, std::string_view schema,
           const DatabaseOptions& options = {});
  ~Database();

  /// Runs one statement, and returns how many rows it changed.
  std::int64_t run(std::string_view sql, std::initializer_list<Parameter> parameters = {},
                   const std::function<void(const Row&)>& each_row = {});

  /// All of `body`'s changes or none, with no other thread's between them.
  void transaction(const std::function<void()>& body);

  /// For many statements that only read: the file is locked once, not for each. Other threads wait.
  void reading(const std::function<void()>& body);

  /// With a cure in service: what is wrong with the file, as far as is known. Empty if nothing is.
  [[nodiscard]] std::string damage();

  /// Checks the whole file. If it is damaged, renames it to `aside` and goes on with an empty one.
  void replace_if_damaged(const std::filesystem::path& aside);

 private:
  void open();
  void check_whole();
  void within(const char* begin, const std::function<void()>& body);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::privacy
