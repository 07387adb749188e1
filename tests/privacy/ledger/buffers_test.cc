// The buffers between SQLite and its files change only the number of system calls.

#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "privacy/ledger/database.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::privacy {
namespace {

/// 300 rows of two pages each, whose contents are letters.
class BufferedFile : public testing::Test {
 protected:
  static constexpr const char* kSchema = R"(
      CREATE TABLE things (n INTEGER PRIMARY KEY, content TEXT NOT NULL);
      WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < 300)
      INSERT INTO things SELECT n, printf('%.1800c', 'a') FROM numbers)";

  [[nodiscard]] Database open() const { return {file, 1, kSchema, {.page_bytes = 1024}}; }

  static std::string contents(Database& of) {
    std::string all;
    of.run("SELECT content FROM things ORDER BY n", {},
           [&](const Database::Row& row) { all += row.text(0); });
    return all;
  }

  test::TemporaryFolder folder;
  std::filesystem::path file = folder.path() / "file";
  Database database = open();
};

/// While it lives, this process can write no file beyond this size.
class SizeLimit {
 public:
  explicit SizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit = {bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  SizeLimit(const SizeLimit&) = delete;
  SizeLimit& operator=(const SizeLimit&) = delete;
  ~SizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

/// This thread's reads and writes so far, or 0 where the system does not count them.
std::int64_t system_calls() {
  std::ifstream counts("/proc/thread-self/io");
  std::int64_t calls = 0;
  std::string name;
  for (std::int64_t count = 0; counts >> name >> count;) calls += name.starts_with("sysc") ? count : 0;
  return calls;
}

// As the limit grows, the write that fails is in the journal, then in the file and again when that is undone,
// and then in the file's new pages.
TEST_F(BufferedFile, ATransactionChangesNothingWhicheverWriteFails) {
  const std::string before = contents(database);
  const std::uintmax_t size = std::filesystem::file_size(file);
  const auto succeeds = [&](rlim_t bytes) {
    const SizeLimit limit(bytes);
    try {
      database.transaction([&] {
        database.run("UPDATE things SET content = upper(content) WHERE n % 3 = 0");
        database.run("INSERT INTO things SELECT n + 300, content FROM things WHERE n <= 70");
      });
      return true;
    } catch (const NoRoom&) {
      return false;
    }
  };
  rlim_t bytes = 0;
  for (; !succeeds(bytes); bytes += 23'456) {
    SCOPED_TRACE(bytes);
    if (bytes < 100'000 || bytes >= size) {
      EXPECT_FALSE(std::filesystem::exists(file.string() + "-journal"));
    }
    ASSERT_TRUE(contents(database) == before);
    Database checked = open();
    ASSERT_TRUE(contents(checked) == before);
  }
  EXPECT_GT(bytes, size + 100'000);
  Database checked = open();
  EXPECT_EQ(std::ranges::count(contents(checked), 'A'), (100 + 23) * 1800);
}

TEST_F(BufferedFile, AnotherConnectionsChangeIsSeenAtOnce) {
  Database other = open();
  for (const std::string letter : {"b", "c", "d"}) {
    other.run("UPDATE things SET content = ? WHERE n = 1", {letter});
    database.run("SELECT content FROM things WHERE n = 1", {},
                 [&](const Database::Row& row) { EXPECT_EQ(row.text(0), letter); });
  }
}

TEST_F(BufferedFile, NeighbouringPagesShareASystemCall) {
  const std::int64_t before = system_calls();
  if (before == 0) GTEST_SKIP() << "the system does not count them";
  // Without buffers, each of 600 pages takes a read and four writes.
  open().run("UPDATE things SET content = upper(content)");
  EXPECT_LT(system_calls() - before, 300);
}

}  // namespace
}  // namespace tercet::privacy
