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

struct sqlite3_stmt;

namespace tercet::privacy {

struct DatabaseOptions {
  std::string_view cure = "Restore it from a backup.";  ///< For a damaged file.
  int page_bytes = 4096;                                ///< For a new file.

  /// What turns the format into the next, which is read too. A file stays in the first, and so opens in
  /// earlier releases, until Database::extend().
  std::string_view extension{};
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
  /// that is damaged, or whose format is not `version`.
  Database(const std::filesystem::path& file, int version, std::string_view schema,
           const DatabaseOptions& options = {});
  ~Database();

  /// Runs one statement, and returns how many rows it changed.
  std::int64_t run(std::string_view sql, std::initializer_list<Parameter> parameters = {},
                   const std::function<void(const Row&)>& each_row = {});

  /// All of `body`'s changes or none, with no other thread's between them.
  void transaction(const std::function<void()>& body);

  /// Whether the file has the extension of its options. Another process may add it at any time.
  [[nodiscard]] bool is_extended();
  void extend();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::privacy
