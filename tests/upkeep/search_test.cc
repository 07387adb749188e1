#include "runtime/collect/search.h"

#include <numeric>

#include "core/files.h"
#include "runtime/encode/clear_model.h"
#include "tests/upkeep/upkeep_cluster.h"

namespace tercet::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;
using testing::Pair;

class Search : public UpkeepCluster {
 protected:
  void create_searchable() {
    notes = owner.create_collection(
        {"notes", "tiny", kVast, {kTokens, true, true, true, 0, /*searchable=*/true}});
  }

  SearchResult search(int number, int matches) { return owner.search(notes, batch_of({number}), matches); }

  static double cosine(int left, int right) {
    const std::vector<float> both =
        ClearModel(tiny_model(), ClearEngine::floating).run(Task::embed, batch_of({left, right}));
    const auto dot = [&](std::size_t first, std::size_t second) {
      const std::size_t width = both.size() / 2;
      return std::inner_product(&both[first * width], &both[first * width] + width, &both[second * width],
                                0.0);
    };
    return dot(0, 1) / std::sqrt(dot(0, 0) * dot(1, 1));
  }

  [[nodiscard]] std::array<v1::SearchRequest, kParties> raw_search(const TokenBatch& query,
                                                                   int matches) const {
    const v1::CollectionCall call = new_call();
    const std::array<BatchShare, kParties> shares = share_batch(query);
    std::array<v1::SearchRequest, kParties> requests;
    for (int party = 0; party < kParties; ++party) {
      *requests.at(party).mutable_call() = call;
      requests.at(party).set_matches(matches);
      write_input(shares.at(party), *requests.at(party).mutable_query());
    }
    return requests;
  }
};

TEST_F(Search, GivesTheCleartextOrderAndSpendsNothing) {
  create_searchable();
  EXPECT_THAT(search(5, 3).matches, IsEmpty());
  std::vector<int> numbers(40);
  std::iota(numbers.begin(), numbers.end(), 5);
  add(contributor, numbers);
  std::vector<double> best;
  best.reserve(numbers.size());
  for (const int number : numbers) best.push_back(cosine(number, 17));
  std::ranges::sort(best, std::greater());

  for (const int matches : {1, 5, kMostMatches}) {
    const SearchResult found = search(17, matches);
    EXPECT_EQ(found.records, numbers.size());
    ASSERT_EQ(found.matches.size(), std::min<std::size_t>(matches, numbers.size()));
    for (std::size_t rank = 0; rank < found.matches.size(); ++rank) {
      EXPECT_NEAR(found.matches[rank].second, best[rank], 0.003);
      EXPECT_NEAR(cosine(std::stoi(found.matches[rank].first.substr(kKeyedPrefix.size())), 17), best[rank],
                  0.003);
    }
  }
  EXPECT_EQ(owner.open_collection("notes").spending.releases, 0);
  EXPECT_EQ(counted(), numbers) << "the stored directions must not disturb a release";

  contributor.remove_records(notes, {"keyed:17."}, {});
  EXPECT_THAT(search(17, 1).matches, ElementsAre(Key(testing::Ne(keyed(17)))));
}

TEST_F(Search, SendsTheSameWhateverMatchesAndLogsNoId) {
  create_searchable();
  contributor.add_records(notes, batch_of({5, 6, 7}),
                          {{"keyed:first-id."}, {"keyed:second-id."}, {"keyed:third-id."}});
  const SearchResult one = search(5, 1);
  const SearchResult other = search(7, 1);
  EXPECT_THAT(one.matches, ElementsAre(Key(keyed("first-id"))));
  EXPECT_THAT(other.matches, ElementsAre(Key(keyed("third-id"))));
  EXPECT_EQ(one.traffic.bytes, other.traffic.bytes);
  EXPECT_EQ(one.traffic.rounds, other.traffic.rounds);
  for (int party = 0; party < kParties; ++party)
    EXPECT_THAT(read_file(parties.log(party)), testing::Not(testing::ContainsRegex("(first|third)-id")));
}

TEST_F(Search, ThePartiesThemselvesRefuseWhatWasNotPromised) {
  create();
  add(contributor, {5});
  expect_no_reply(send("admin", kSearchMethod, raw_search(batch_of({5}), 1)), ErrorKind::refused,
                  "`searchable`");
  owner.delete_collection("notes");

  create_searchable();
  add(contributor, {5});
  for (const char* role : {"analyst", "client"})
    expect_no_reply(send(role, kSearchMethod, raw_search(batch_of({5}), 1)), ErrorKind::refused, "no grant");
  expect_no_reply(send("contributor", kSearchMethod, raw_search(batch_of({5}), 1)), ErrorKind::refused,
                  "role");
  expect_no_reply(send("owner", kSearchMethod, raw_search(batch_of({5}), kMostMatches + 1)),
                  ErrorKind::bad_input, "`top_k`");
  expect_no_reply(send("owner", kSearchMethod, raw_search(batch_of({5, 6}), 1)), ErrorKind::bad_input,
                  "one query");
  EXPECT_THAT(Cluster(parties.path("admin.toml")).search(notes, batch_of({5}), 1).matches,
              ElementsAre(Key(keyed(5))));
  EXPECT_THAT([&] { return issue("eve", kOwnerRole).search(notes, batch_of({5}), 1); }, refused("no grant"));

  owner.set_policy("tiny", Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}});
  EXPECT_THAT([&] { search(5, 1); }, refused("policy"));
}

TEST_F(Search, OnePartyCannotMakeACollectionSearchable) {
  create_searchable();
  owner.delete_collection("notes");
  create();
  edit(0, concat("INSERT INTO searchers VALUES ('", notes.id, "', 'owner')"));
  expect_no_reply(send("owner", kSearchMethod, raw_search(batch_of({5}), 1)), ErrorKind::cheating,
                  "different settings");
}

// scripts/make_stored_state.sh wrote the files. Never write them again.
TEST_F(Search, StoredVersionFourOpensAndOutlastsARecovery) {
  restart([&] {
    for (int party = 0; party < kParties; ++party) {
      const auto copy = [&](const std::string& name, const std::filesystem::path& to) {
        copy_file(source_folder() / "tests/data/stored" / name, to,
                  std::filesystem::copy_options::overwrite_existing);
      };
      copy(concat("version-4-collections-party", party, ".sqlite"), data(party, "collections.sqlite"));
      copy(concat("version-2-tiny-party", party, ".shares"), parties.share_file(party));
    }
  });
  const auto expect_whole = [&] {
    notes = owner.open_collection("found");
    EXPECT_EQ(notes.searcher, "owner");
    const TokenBatch query = {1, 8, {2, 37, 3, 0, 0, 0, 0, 0}, std::vector<std::int32_t>(8), {3}};
    EXPECT_THAT(owner.search(notes, query, 5).matches,
                ElementsAre(Pair("2", DoubleNear(1, 0.002)), Key("1")));
  };
  expect_whole();
  wipe(0);
  recover(0);
  expect_whole();
}

}  // namespace
}  // namespace tercet::test
