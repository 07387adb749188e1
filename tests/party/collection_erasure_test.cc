// A collection keeps the records that it should through faults, and nothing of the others.

#include <future>
#include <numeric>
#include <random>
#include <thread>

#include "party/collection/store.h"
#include "tests/party/collection_cluster.h"

namespace tercet::test {
namespace {

using enum Added;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Collections, AWithdrawalThatReachedOnePartyIsFinishedByTheOthers) {
  create();
  add(contributor, {5, 6});
  collection::Store store(data(1), 1);
  const collection::Settings settings = store.find("notes").at(0);
  std::vector<std::int64_t> rows;
  store.each_with_id(settings, "keyed:5.",
                     [&](std::int64_t row, const collection::Record&) { rows.push_back(row); });
  store.withdraw_rows(settings, rows);
  EXPECT_THAT(counted(), ElementsAre(6));
  for (int party = 0; party < kParties; ++party)
    EXPECT_THAT(stored(party, "collections.sqlite", "SELECT id FROM records"), ElementsAre("keyed:6."));
}

TEST_F(Collections, NoAcknowledgedRecordIsLostWhenPartiesAreKilled) {
  create();
  std::vector<int> all;
  for (int round = 0; round < (full_run() ? 60 : 3); ++round) {
    // It adds one record after another, until the kill makes one fail.
    auto adding = std::async(std::launch::async, [&] {
      for (int number = 0;; ++number) {
        try {
          contributor.add_records(notes, batch_of({round}), {{keyed(concat(round, ' ', number))}});
        } catch (const Error&) {
          return number;
        }
      }
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(40 + round * 37 % 100));
    parties.signal(round % kParties, SIGKILL);
    const int acknowledged = adding.get();
    parties.start(round % kParties);
    parties.await_ready();
    for (int number = 0; number <= acknowledged; ++number) {
      const Added outcome =
          contributor.add_records(notes, batch_of({round}), {{keyed(concat(round, ' ', number))}})
              .records.at(0);
      EXPECT_TRUE(outcome == present || (outcome == added && number == acknowledged));
      all.push_back(round);
    }
  }
  EXPECT_EQ(counted(), all);
}

TEST_F(Collections, WithdrawalAndDeletionEraseAndNeverRefund) {
  create();
  add(contributor, {5, 6, 7});
  add(client, {8});
  const privacy::Charge spent = terms(kFaint, "kept").spending.charge;
  const char* file = "collections.sqlite";
  const std::string fifth =
      stored(1, file, "SELECT first_component FROM records WHERE id = 'keyed:5.'").at(0);
  std::vector<std::string> rest = stored(1, file, "SELECT second_component FROM records");
  rest.push_back(
      stored(1, file, "SELECT first_component FROM records WHERE collection LIKE '% answers'").at(0));
  EXPECT_TRUE(on_disk(1, fifth));
  EXPECT_TRUE(on_disk(1, rest.back()));

  edit(0, "DELETE FROM records WHERE id = 'keyed:6.'");  // An earlier withdrawal got this far.
  EXPECT_THAT(contributor.remove_records(notes, {"keyed:5.", "keyed:6.", "keyed:8.", "keyed:none."}, {}),
              ElementsAre("keyed:5.", "keyed:6."));
  EXPECT_THAT(contributor.remove_records(notes, {"keyed:5.", "keyed:6."}, {}), IsEmpty());
  EXPECT_FALSE(on_disk(1, fifth));
  EXPECT_EQ(owner.open_collection("notes").spending.charge, spent);
  EXPECT_THAT(counted(), ElementsAre(7, 8));
  EXPECT_THAT(owner.remove_records(notes, {"keyed:8."}, {}), ElementsAre("keyed:8."));

  edit(0, "DELETE FROM records");  // An earlier deletion got this far.
  edit(0, "DELETE FROM collections");
  EXPECT_THAT(owner.list_collections().at(0).problem, HasSubstr("party 0 does not have it"));
  EXPECT_THAT([&] { return owner.open_collection("notes"); }, refused("repeat that command"));
  EXPECT_THAT([&] { create(); }, refused("it has records"));
  owner.delete_collection("notes");
  for (const std::string& bytes : rest) EXPECT_FALSE(on_disk(1, bytes));
  EXPECT_THAT([&] { owner.delete_collection("notes"); }, bad_input("no collection"));

  const RemoteCollection deleted = notes;
  create();
  edit(2, "DELETE FROM collections");  // An earlier creation got this far.
  EXPECT_EQ(create().spending.releases, 0);
  EXPECT_THAT([&] { contributor.add_records(deleted, batch_of({5}), {{"keyed:5."}}); },
              refused("no longer has"));
  add(contributor, {9});
  EXPECT_THAT(counted(), ElementsAre(9));
}

TEST(CollectionStore, NoShareOfAWithdrawnRecordStaysInAFileThatRebalances) {
  const TemporaryFolder folder;
  collection::Store store(folder.path(), 0);
  const collection::Settings settings = {.name = "notes", .id = random_id()};
  const std::string marker = "a share.";
  std::vector<std::uint64_t> words(2);
  std::ranges::copy(marker, reinterpret_cast<char*>(words.data()));
  std::vector<collection::HeldRecord> records;
  std::vector<std::int64_t> rows(3000);
  std::iota(rows.begin(), rows.end(), 1);
  records.reserve(rows.size());
  for (const std::int64_t row : rows)
    records.push_back({{concat(row), "", "ada", settings.id}, {words, words}});
  store.put(settings, records);

  const auto copies = [&] {
    const std::string file = read_file(store.file());
    const std::size_t page = 256 * static_cast<std::size_t>(file.at(16));
    int count = 0;
    int movable = 0;
    for (auto at = file.find(marker); at != std::string::npos; at = file.find(marker, at + 1)) {
      ++count;
      if (file[at / page * page] != 0) ++movable;  // A page of a tree begins with its kind.
    }
    EXPECT_EQ(movable, 0);
    return count;
  };
  std::shuffle(rows.begin(), rows.end(), std::mt19937(2));
  for (std::size_t first = 0; first < 2000; first += 20) {
    const std::span batch = std::span(rows).subspan(first, 20);
    std::ranges::sort(batch);
    store.erase_rows(batch);
  }
  EXPECT_EQ(copies(), 2 * 1000);
  store.create(settings, "card");
  store.erase("notes");
  EXPECT_EQ(copies(), 0);
}

}  // namespace
}  // namespace tercet::test
