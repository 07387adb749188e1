// Reading a collection's records from a party's disk, a piece at a time.

#include "party/collection/store.h"
#include "runtime/collect/pieces.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using testing::ElementsAre;
using Words = std::vector<std::uint64_t>;

/// Record n has the components {n} and {n + 100}. They are read from the last to the first.
class SevenRecords : public testing::Test {
 protected:
  SevenRecords() {
    std::vector<collection::HeldRecord> held;
    held.reserve(7);
    for (std::uint64_t n = 0; n < 7; ++n) held.push_back({{std::to_string(n)}, {Words{n}, Words{n + 100}}});
    store.put(settings, held);
    store.each_record(settings, [&](std::int64_t row, const auto&) { rows.insert(rows.begin(), row); });
  }

  void read_in_pairs(std::size_t words = 1) {
    const auto read = [&](std::size_t first, std::size_t count) {
      return store.read(settings, std::span(rows).subspan(first, count), words);
    };
    each_piece({.count = rows.size(), .read = read}, 2, [&](const RecordShares& piece, std::size_t count) {
      EXPECT_EQ(piece[1].size(), count);
      EXPECT_EQ(piece[1].back(), piece[0].back() + 100);
      pieces.push_back(piece[0]);
    });
  }

  TemporaryFolder folder;
  collection::Store store{folder.path(), 0};
  collection::Settings settings = {.name = "notes", .id = "id"};
  std::vector<std::int64_t> rows;
  std::vector<Words> pieces;
};

TEST_F(SevenRecords, ComeInTheOrderThatWasAskedFor) {
  read_in_pairs();
  EXPECT_THAT(pieces, ElementsAre(Words{6, 5}, Words{4, 3}, Words{2, 1}, Words{0}));
}

TEST_F(SevenRecords, StopAtThePieceThatHasLostOne) {
  store.erase_rows(std::span(rows).subspan(2, 1));
  EXPECT_THAT([&] { read_in_pairs(); }, fails_with(ErrorKind::internal, "has just lost a record"));
  EXPECT_THAT(pieces, ElementsAre(Words{6, 5}));
}

TEST_F(SevenRecords, AreRefusedAtAnotherSizeOrWithAnAlteredWord) {
  EXPECT_THAT([&] { read_in_pairs(2); }, fails_with(ErrorKind::internal, "damaged shares of record \"6\""));
  privacy::Database(store.file(), 4, "")
      .run("UPDATE records SET second_component = zeroblob(8) WHERE id = '3'");
  EXPECT_THAT([&] { read_in_pairs(); }, fails_with(ErrorKind::internal, "damaged shares of record \"3\""));
}

}  // namespace
}  // namespace tercet::test
