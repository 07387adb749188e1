// Reading a collection's records from a party's disk, a piece at a time.

#include "core/files.h"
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

TEST_F(SevenRecords, AreReplacedWhereTheyLieBesideNewOnes) {
  const std::string old_share = "an older";
  std::uint64_t old_word = 0;
  std::ranges::copy(old_share, reinterpret_cast<char*>(&old_word));
  const auto change = [&](const std::string& tag, std::uint64_t word, std::optional<Seal> seal) {
    std::vector<collection::HeldRecord> held;
    for (const char* id : {"3", "new"}) held.push_back({{id, tag, tag, tag}, {Words{word}, Words{1}}, seal});
    store.stage(settings, tag, held);
    store.carry_out(settings, {.apply = tag});
    EXPECT_EQ(store.count(settings.id), 8);
    EXPECT_EQ(store.count(settings.id + " staged"), 0);
    EXPECT_EQ(store.read(settings, rows.at(3)).record.mark(), held[0].record.mark());
    EXPECT_EQ(store.read(settings, rows, 1)[0], (Words{6, 5, 4, word, 2, 1, 0}));
    EXPECT_EQ(read_file(store.file()).find(old_share) != std::string::npos, word == old_word);
  };
  change("a", old_word, std::nullopt);
  change("b", 8, std::nullopt);
  change("c", old_word, std::nullopt);
  change("d", 9, Seal{});  // The row grows.
}

TEST_F(SevenRecords, AreCountedApartFromAnotherCollection) {
  store.put({.id = "other"}, std::vector<collection::HeldRecord>{{{"0"}}, {{"1"}}});
  EXPECT_FALSE(store.has_at_most(settings, 6));
  for (const std::uint64_t most : {7, 8, 9}) EXPECT_TRUE(store.has_at_most(settings, most));
}

TEST_F(SevenRecords, HaveClearIdsOnBothSidesOfKeyedOnes) {
  const auto add = [&](const char* id, const char* contributor) {
    store.put(settings, std::vector<collection::HeldRecord>{{{id, "", contributor}}});
  };
  add("keyed:b.", "bo");
  EXPECT_FALSE(store.others_have_clear_ids(settings, ""));
  EXPECT_TRUE(store.others_have_clear_ids(settings, "bo"));
  for (const char* id : {"keyed:a.", "keyed;", "zebra"}) add(id, "");
  EXPECT_THAT(store.ids_of(settings, "", false, "5", 9), ElementsAre("6", "keyed;", "zebra"));
  EXPECT_THAT(store.ids_of(settings, "", false, "5", 2), ElementsAre("6", "keyed;"));
  EXPECT_THAT(store.ids_of(settings, "", false, "keyed;", 9), ElementsAre("zebra"));
  EXPECT_THAT(store.ids_of(settings, "", true, "5", 3), ElementsAre("6", "keyed:a.", "keyed;"));
  add("yak", "bo");
  EXPECT_TRUE(store.others_have_clear_ids(settings, ""));
}

}  // namespace
}  // namespace tercet::test
