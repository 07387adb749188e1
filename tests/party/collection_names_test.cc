// The ids and subjects of a collection's records: their keys, repeated additions and the cap.

#include <future>

#include "client/cluster/local_cluster.h"
#include "party/collection/store.h"
#include "tests/party/collection_cluster.h"

namespace tercet::test {
namespace {

using enum Added;
using privacy::Statistic;
using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(Collections, AddingAgainChangesNothingAndRepairsWhatOnlySomeHold) {
  create();
  add(contributor, {5, 6, 7, 8});
  edit(2, "DELETE FROM records WHERE id = 'keyed:6.'");
  edit(0, "UPDATE records SET tag = 'of an earlier attempt' WHERE id = 'keyed:8.'");
  EXPECT_THAT([&] { terms(); }, refused("Party 0 lacks 1 that the other two hold"));
  EXPECT_EQ(analyst.open_collection("notes").spending.releases, 0);
  EXPECT_THAT(add(client, {5, 6}), ElementsAre(taken, taken));
  Cluster renewed = issue("contributor", kContributorRole);
  EXPECT_THAT(add(renewed, {5, 6, 7, 8, 9}), ElementsAre(present, added, present, added, added));
  EXPECT_THAT(contributor.add_records(notes, batch_of({20}), {{"keyed:5."}}).records, ElementsAre(present));
  EXPECT_THAT(counted(), ElementsAre(5, 6, 7, 8, 9));

  EXPECT_LT(contributor.add_records(notes, batch_of({5}), {{"keyed:5."}}).traffic.bytes,
            10'000);  // It runs no model.
  owner.share_model("tiny", *tiny_model());
  EXPECT_THAT(add(contributor, {10}), ElementsAre(added));

  edit(1, "UPDATE records SET second_component = zeroblob(length(second_component)) WHERE id = 'keyed:7.'");
  EXPECT_THAT([&] { terms(); }, fails_with(ErrorKind::internal, "damaged shares of record \"keyed:7.\""));
  owner.remove_records(notes, {"keyed:7."}, {});
  EXPECT_THAT(counted(), ElementsAre(5, 6, 8, 9, 10));
}

TEST_F(Collections, AClearIdServesOnlyTheContributorWhoHoldsIt) {
  create();
  add(contributor, {5});
  for (int party = 0; party < kParties; ++party) {
    collection::Store store(data(party), party);
    const collection::Settings settings = store.find("notes").at(0);
    std::int64_t row = 0;
    store.each_record(settings, [&](std::int64_t found, const collection::Record&) { row = found; });
    collection::HeldRecord held = store.read(settings, row);
    held.record.id = "ada";
    store.erase_rows(std::span(&row, 1));
    store.put(settings, std::span(&held, 1));
  }
  const auto send = [&](Cluster& caller, const std::string& id, int number = 6) {
    return caller.add_records(notes, batch_of({number}), {{id}});
  };
  const AddResult held = send(client, "ada");
  const AddResult absent = send(client, "bob");
  EXPECT_THAT(held.records, ElementsAre(taken));
  EXPECT_THAT(absent.records, ElementsAre(taken));
  EXPECT_EQ(held.traffic.bytes, absent.traffic.bytes);
  EXPECT_THAT(send(contributor, "ada", 5).records, ElementsAre(present));
  EXPECT_THAT(send(contributor, "ada").records, ElementsAre(conflict));
  edit(2, "DELETE FROM records");
  EXPECT_THAT(send(contributor, "ada").records, ElementsAre(added));
  EXPECT_THAT(counted(), ElementsAre(6));
}

TEST_F(Collections, AReleasesBytesDoNotShowWhatTheCapLeftOut) {
  create(kVast, 1);
  add(contributor, {5}, "ada");
  add(client, {6}, "ada");
  const NoisedResult capped = terms();
  client.remove_records(notes, {}, {"ada"});
  add(client, {6}, "bob");
  const NoisedResult whole = terms();
  EXPECT_EQ(capped.records, 1);
  EXPECT_EQ(whole.records, 2);
  EXPECT_EQ(capped.traffic.bytes, whole.traffic.bytes);
}

TEST_F(Collections, OnlyWhoMayAddOrManagesGetsTheKeyForSubjects) {
  create(kVast, 1);
  const Key key = contributor.subject_key(notes, true).value_or(Key::random());
  for (Cluster* other : {&client, &owner}) {
    EXPECT_TRUE(std::ranges::equal(other->subject_key(notes, false).value_or(Key::random()).expose_secret(),
                                   key.expose_secret()));
  }
  EXPECT_THAT([&] { analyst.subject_key(notes, false); }, refused("needs the role"));
  EXPECT_THAT([&] { issue("another", kOwnerRole).subject_key(notes, false); }, refused("needs the role"));
  const std::span secret = key.expose_secret().first(8);
  for (int party = 0; party < kParties; ++party)
    EXPECT_FALSE(on_disk(party, {reinterpret_cast<const char*>(secret.data()), secret.size()}));

  edit(2, "DELETE FROM records");
  EXPECT_THAT([&] { add(contributor, {5}, "ada"); }, refused("party 2 does not hold the same keys"));
}

TEST_F(Collections, NoIdAlwaysWinsASubjectsCap) {
  create(kVast, 1);
  for (int subject = 10; subject < 40; ++subject) {
    client.add_records(notes, batch_of({5}), {{keyed(concat('+', subject)), concat(subject)}});
    contributor.add_records(notes, batch_of({6}), {{keyed(subject), concat(subject)}});
  }
  EXPECT_THAT(counted(), testing::AllOf(testing::SizeIs(30), testing::Contains(5), testing::Contains(6)));
}

TEST_F(Collections, ASubjectKeepsToItsCapAmongConcurrentCalls) {
  create(kVast, 2);
  EXPECT_THAT([&] { add(contributor, {5}); }, bad_input("every record needs one"));
  EXPECT_THAT(add(contributor, {5, 6, 7}, "ada lovelace"), ElementsAre(added, added, subject_full));
  EXPECT_FALSE(on_disk(0, "ada lovelace"));

  std::vector<std::future<std::vector<Added>>> adds;
  std::vector<std::future<std::vector<int>>> releases;
  for (int number = 20; number < 26; ++number) {
    adds.push_back(std::async(std::launch::async, [=, this] {
      Cluster& caller = number % 2 == 0 ? client : contributor;
      return std::vector{add(caller, {number}, "bob")[0], add(caller, {9}, "cy")[0]};
    }));
    releases.push_back(std::async(std::launch::async, [this] { return counted(); }));
  }
  std::vector<int> held = {5, 6, 9};
  for (int number = 20; number < 26; ++number) {
    if (adds[number - 20].get()[0] == added) held.push_back(number);
  }
  EXPECT_EQ(held.size(), 7) << "each contributor may add two of bob's, whatever the other has";
  for (auto& release : releases) EXPECT_THAT(release.get(), testing::IsSubsetOf(held));
  const auto of_bob = [](int parity) {
    return testing::Truly([=](int n) { return n >= 20 && n % 2 == parity; });
  };
  EXPECT_THAT(counted(), testing::UnorderedElementsAre(5, 6, 9, of_bob(0), of_bob(1)));

  EXPECT_THAT(client.remove_records(notes, {}, {"ada lovelace"}), IsEmpty());
  EXPECT_THAT(contributor.remove_records(notes, {}, {"ada lovelace"}), ElementsAre("keyed:5.", "keyed:6."));
  EXPECT_THAT(add(contributor, {7}, "ada lovelace"), ElementsAre(added));
}

TEST_F(Collections, OnlyWhoMaySearchGetsAnothersKey) {
  create();
  const Key key = contributor.id_keys(notes, true).own.value_or(Key::random());
  const auto is_that_key = [&](const Key& each) {
    return std::ranges::equal(each.expose_secret(), key.expose_secret());
  };
  EXPECT_FALSE(client.id_keys(notes, false).own);
  EXPECT_THAT(client.id_keys(notes, true).own, testing::Optional(testing::Not(testing::Truly(is_that_key))));
  EXPECT_THAT(owner.id_keys(notes, false).others, IsEmpty());
  EXPECT_THAT([&] { owner.id_keys(notes, true); }, refused("needs the role"));
  EXPECT_THAT(issue("contributor", kContributorRole).id_keys(notes, true).own,
              testing::Optional(testing::Truly(is_that_key)));
  const std::span secret = key.expose_secret().first(8);
  for (int party = 0; party < kParties; ++party)
    EXPECT_FALSE(on_disk(party, {reinterpret_cast<const char*>(secret.data()), secret.size()}));

  edit(2, "DELETE FROM records");
  EXPECT_THAT([&] { contributor.id_keys(notes, true); }, refused("party 2 does not hold the same keys"));

  RecordLayout layout = notes.settings.layout;
  layout.searchable = true;
  const RemoteCollection found = owner.create_collection({"found", "tiny", kVast, layout});
  contributor.id_keys(found, true);
  EXPECT_THAT(client.id_keys(found, true).others, IsEmpty());
  EXPECT_THAT(issue("another", kOwnerRole).id_keys(found, false).others, IsEmpty());
  EXPECT_THAT(owner.id_keys(found, false).others, testing::SizeIs(2));
}

TEST(LocalCollections, TwoCommandsAtOnceKeepOneCap) {
  const TemporaryFolder folder;
  const LocalCluster first(folder.path(), DeviceChoice::cpu);
  Cluster one(first.config());
  one.share_model("tiny", *tiny_model());
  const RemoteCollection notes =
      one.create_collection({"notes", "tiny", {1, 1e-5}, {4, true, false, false, 1}});
  const LocalCluster second(folder.path(), DeviceChoice::cpu);
  Cluster two(second.config());
  const auto command = [&](Cluster& cluster, char prefix) {
    int count = 0;
    for (int subject = 0; subject < 5; ++subject) {
      const RecordName name = {keyed(concat(prefix, subject)), concat(subject)};
      if (cluster.add_records(notes, random_batch(1, 4, 0), {name}).records.at(0) == added) ++count;
    }
    return count;
  };
  auto other = std::async(std::launch::async, command, std::ref(two), 'b');
  const int own = command(one, 'a');
  EXPECT_EQ(own + other.get(), 5);
  EXPECT_EQ(two.release(notes, {.statistic = Statistic::labels, .promise = {1, 1e-5}}, "").records, 5);
}

}  // namespace
}  // namespace tercet::test
