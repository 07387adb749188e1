#include <future>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "client/local_cluster.h"
#include "core/files.h"
#include "party/collection/store.h"
#include "tests/party/privacy_cluster.h"
#include "tests/party/tiny_decoder.h"

namespace tercet::test {
namespace {

using enum Added;
using privacy::Statistic;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

auto near_mean_of(const TokenBatch& batch) {
  const std::vector<float> embeddings =
      ClearModel(tiny_model(), ClearEngine::floating).run(Task::embed, batch);
  std::vector<double> mean(embeddings.size() / batch.records);
  for (std::size_t i = 0; i < embeddings.size(); ++i) mean[i % mean.size()] += embeddings[i] / batch.records;
  return testing::Pointwise(testing::DoubleNear(0.15), mean);
}

class Collections : public PrivacyCluster {
 protected:
  // With one turn to compute, a wait in the wrong order would hang.
  Collections() : PrivacyCluster("max_running = 1") {}

  /// The first bytes of every blob that `sql` selects from a party's file.
  [[nodiscard]] std::vector<std::string> stored(int party, const std::string& file, const char* sql) const {
    std::vector<std::string> blobs;
    database(party, file).run(sql, {}, [&](const privacy::Database::Row& row) {
      blobs.push_back(row.text(0).substr(0, 16));
    });
    EXPECT_FALSE(blobs.empty()) << sql;
    return blobs;
  }

  [[nodiscard]] bool on_disk(int party, const std::string& bytes) const {
    for (const auto& entry : std::filesystem::directory_iterator(data(party))) {
      if (entry.is_regular_file() && read_file(entry).find(bytes) != std::string::npos) return true;
    }
    return false;
  }
};

TEST_F(Collections, GiveTheStatisticsOfTheFloatModelEvenOnceItIsRemoved) {
  create();
  EXPECT_THAT([&] { terms(); }, bad_input("has no records"));
  EXPECT_EQ(analyst.open_collection("notes").spending.releases, 0);
  EXPECT_THAT(add(contributor, {5, 6}), ElementsAre(added, added));
  EXPECT_THAT(add(client, {7}), ElementsAre(added));

  privacy::Query query = {.statistic = Statistic::attention,
                          .promise = {4e5, 1e-5},
                          .clipping = {.clips = {10}},
                          .query_ids = {5, 6},
                          .saturation = -1};  // Every record has the full weight.
  const auto near_mean = near_mean_of(batch_of({5, 6, 7}));
  EXPECT_THAT(analyst.release(notes, query, "").answer.values, near_mean);

  restart([&] {
    for (int party = 0; party < kParties; ++party) std::filesystem::remove(parties.share_file(party));
  });
  EXPECT_THAT([&] { analyst.release(notes, query, ""); }, refused("no model \"tiny\""));
  query.statistic = Statistic::mean;
  EXPECT_THAT(analyst.release(notes, query, "").answer.values, near_mean);
  EXPECT_THAT(counted(), ElementsAre(5, 6, 7));
  const std::vector<RemoteCollection> listed = contributor.list_collections();
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0].records, 3);
  EXPECT_EQ(listed[0].spending.releases, 3);
  EXPECT_EQ(listed[0].settings.layout, notes.settings.layout);
}

TEST_F(Collections, EachRoleDoesOnlyItsOwnPart) {
  create();
  add(contributor, {5});
  const auto needs = [](const char* role) { return refused(concat("needs the role \"", role)); };
  const privacy::Query query = {.statistic = Statistic::labels, .promise = kFaint};
  for (Cluster* other : {&client, &contributor, &analyst}) {
    EXPECT_THAT(
        [&] {
          other->create_collection({"more", "tiny", kVast, notes.settings.layout});
        },
        needs("owner"));
    EXPECT_THAT([&] { other->delete_collection("notes"); }, needs("owner"));
    EXPECT_THAT([&] { other->set_policy("tiny", std::nullopt); }, needs("owner"));
    EXPECT_EQ(other->open_collection("notes").id, notes.id);
  }
  for (Cluster* other : {&client, &contributor, &owner}) {
    EXPECT_THAT([&] { other->release(notes, query, ""); }, needs("analyst"));
  }
  for (Cluster* other : {&analyst, &owner}) EXPECT_THAT([&] { add(*other, {6}); }, needs("contributor"));
  for (Cluster* other : {&analyst, &contributor}) {
    const RemoteModel model = other->open_model("tiny");
    const privacy::Query label = {.statistic = Statistic::label, .promise = kFaint};
    EXPECT_THAT([&] { return other->run(model, Task::classify, batch_of({5})); }, needs("client"));
    EXPECT_THAT([&] { return other->run_noised(model, Task::classify, batch_of({5}), label); },
                needs("client"));
  }
  EXPECT_THAT([&] { analyst.remove_records(notes, {"keyed:5."}, {}); }, needs("contributor"));
  EXPECT_THAT(counted(), ElementsAre(5));
}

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
  for (int party = 0; party < kParties; ++party) edit(party, "UPDATE records SET id = 'ada'");
  const auto send = [&](Cluster& caller, const std::string& id) {
    return caller.add_records(notes, batch_of({6}), {{id}});
  };
  const AddResult held = send(client, "ada");
  const AddResult absent = send(client, "bob");
  EXPECT_THAT(held.records, ElementsAre(taken));
  EXPECT_THAT(absent.records, ElementsAre(taken));
  EXPECT_EQ(held.traffic.bytes, absent.traffic.bytes);
  EXPECT_THAT(send(contributor, "ada").records, ElementsAre(present));
  edit(2, "DELETE FROM records");
  EXPECT_THAT(send(contributor, "ada").records, ElementsAre(added));
  EXPECT_THAT(counted(), ElementsAre(6));
}

TEST_F(Collections, NoIdAlwaysWinsASubjectsCap) {
  create(kVast, 1);
  for (int subject = 10; subject < 40; ++subject) {
    client.add_records(notes, batch_of({5}), {{keyed(concat('+', subject)), concat(subject)}});
    contributor.add_records(notes, batch_of({6}), {{keyed(subject), concat(subject)}});
  }
  EXPECT_THAT(counted(), testing::AllOf(testing::SizeIs(30), testing::Contains(5), testing::Contains(6)));
}

TEST_F(Collections, PartiesCheckWhatTheyAreSent) {
  create();
  const auto adding = [&](const std::vector<RecordName>& names, int tokens = kTokens) {
    return [=, this] { contributor.add_records(notes, random_batch(2, tokens, 0), names); };
  };
  EXPECT_THAT(adding({{"keyed:a."}, {"keyed:b."}}, kTokens - 1), bad_input("padded to 4 tokens"));
  EXPECT_THAT(adding({{"keyed:a."}}), bad_input("an id for each"));
  EXPECT_THAT(adding({{"keyed:a."}, {"keyed:a."}}), bad_input("two records have the id"));
  EXPECT_THAT(adding({{"keyed:a."}, {""}}), bad_input("is empty"));
  EXPECT_THAT(adding({{"keyed:a."}, {"\xff"}}), bad_input("not UTF-8"));
  EXPECT_THAT(adding({{"keyed:a."}, {"b\n"}}), bad_input("control character"));
  EXPECT_THAT(adding({{"keyed:a."}, {std::string(257, 'b')}}), bad_input("too long"));
  EXPECT_THAT(adding({{"keyed:a."}, {"keyed:b.", "ada"}}), bad_input("without a cap"));
  EXPECT_THAT([&] { contributor.remove_records(notes, {}, {""}); }, bad_input("is empty"));
  EXPECT_EQ(owner.open_collection("notes").records, 0);

  owner.share_model("decoder", *tiny_decoder());
  const auto creating = [&](const CollectionSettings& settings) {
    return [=, this] { owner.create_collection(settings); };
  };
  const RecordLayout layout = notes.settings.layout;
  EXPECT_THAT(creating(notes.settings), bad_input("already"));
  EXPECT_THAT(creating({"../up", "tiny", kVast, layout}), bad_input("cannot name a collection"));
  EXPECT_THAT(creating({"more", "absent", kVast, layout}), bad_input("no model"));
  EXPECT_THAT(creating({"more", "decoder", kVast, layout}), bad_input("decoder"));
  EXPECT_THAT(creating({"more", "tiny", {NAN, 1e-5}, layout}), bad_input("epsilon"));
  EXPECT_THAT(creating({"more", "tiny", kVast, {1 << 20, true}}), bad_input("tokens"));
  EXPECT_THAT([&] { return analyst.open_collection("more"); }, bad_input("(it has: notes)"));

  edit(1, "UPDATE collections SET epsilon = 5");
  EXPECT_THAT([&] { terms(); }, fails_with(ErrorKind::cheating, "different settings"));
  EXPECT_THAT([&] { return analyst.open_collection("notes"); },
              fails_with(ErrorKind::cheating, "different settings"));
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

TEST_F(Collections, StoredSharesLeaveUnderAFreshPad) {
  owner.share_model("tiny", *tiny_model(), {}, {Protocol::masked, Protocol::aby3});
  create();
  add(contributor, {5});
  for (const Protocol protocol : {Protocol::masked, Protocol::aby3}) {
    SCOPED_TRACE(protocol_name(protocol));
    const auto ask = [&](const char* role, const char* method, auto request, const auto& reply) {
      *request.mutable_call() = new_call();
      request.mutable_call()->set_protocol(std::string(protocol_name(protocol)));
      const Dialer dialer(load_client_config(parties.path(concat(role, ".toml"))));
      return ask_all<std::decay_t<decltype(reply)>>(dialer.dial(), method,
                                                    std::array{request, request, request});
    };
    v1::ReleaseRequest release;
    *release.mutable_query() = to_message(privacy::Query{.statistic = Statistic::labels, .promise = kFaint});
    release.set_request_id(std::string(protocol_name(protocol)));
    v1::IdKeysRequest keys;
    keys.set_create(true);

    std::set<std::pair<int, std::uint64_t>> seen;
    std::set<std::vector<std::int64_t>> answers;
    std::set<std::uint64_t> key_words;
    const auto expect_new = [&](int party, const auto& words) {
      ASSERT_FALSE(words.empty());
      for (const std::uint64_t word : words)
        EXPECT_TRUE(seen.emplace(party, word).second) << "party " << party;
    };
    for (int fetch = 0; fetch < 3; ++fetch) {
      const auto replies = ask("analyst", kReleaseMethod, release, v1::NoisedReply());
      const auto key = ask("contributor", kGetIdKeysMethod, keys, v1::IdKeysReply());
      std::array<ResultShare, kParties> shares;
      for (int party = 0; party < kParties; ++party) {
        const v1::RunReply& part = replies.at(party).result();
        EXPECT_EQ(replies.at(party).repeated(), fetch > 0);
        expect_new(party, part.words());
        expect_new(party, key.at(party).own());
        shares.at(party) = {part.bits(), part.fraction(), {part.words().begin(), part.words().end()}};
      }
      answers.insert(reconstruct_integers(compare_copies(shares, protocol)));
      key_words.insert(key[0].own(0) + key[1].own(0) + key[2].own(0));
    }
    EXPECT_EQ(answers.size(), 1);
    EXPECT_EQ(key_words.size(), 1);
  }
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

TEST_F(Collections, RequestsAreBoundedAndCannotForgeALineOfTheLog) {
  create();
  add(contributor, {5, 6});
  const auto expect_bad = [&](const char* role, const char* method, auto request, const char* text) {
    *request.mutable_call() = new_call();
    expect_no_reply(send(role, method, std::array{request, request, request}), ErrorKind::bad_input, text);
  };
  v1::AddRequest names;
  v1::AddRequest components;
  v1::WithdrawRequest withdrawal;
  for (std::size_t count = 0; count <= kMostWithdrawn; ++count) {
    names.add_names();
    components.mutable_batch()->add_input();
    withdrawal.add_ids("keyed:5.");
  }
  expect_bad("contributor", kAddRecordsMethod, names, "lists more than");
  expect_bad("contributor", kAddRecordsMethod, components, "lists more than");
  expect_bad("contributor", kRemoveRecordsMethod, withdrawal, "up to 10000 ids");
  v1::CreateRequest creation;
  creation.mutable_settings()->set_model(std::string(1 << 16, 'm'));
  expect_bad("owner", kCreateCollectionMethod, creation, "is larger than");
  std::vector<std::string> ids(kMostWithdrawn, keyed(5));
  ids.push_back(keyed(6));
  EXPECT_THAT(contributor.remove_records(notes, ids, {}), ElementsAre("keyed:5.", "keyed:6."));

  v1::ReleaseRequest release;
  release.mutable_query()->set_statistic("a\nb\x1b\u0085\u2028\u00e9");
  expect_bad("analyst", kReleaseMethod, release, "unknown statistic");
  EXPECT_THAT(read_file(parties.log(0)), HasSubstr("a?b???\u00e9"));
}

TEST_F(Collections, AnOwnerCannotGiveRecordsAnotherBudget) {
  const auto create_with_old_id = [&](const std::string& name) {
    v1::CreateRequest request;
    *request.mutable_call() = new_call();
    request.mutable_call()->set_name(name);
    *request.mutable_settings() = to_message("tiny", kVast, notes.settings.layout);
    for (const auto& call : send("owner", kCreateCollectionMethod, std::array{request, request, request}))
      call->finish();
    return owner.open_collection(name);
  };
  create({1, 1e-5});
  add(contributor, {5});
  const RemoteCollection other = create_with_old_id("other");
  EXPECT_NE(other.id, notes.id);
  EXPECT_EQ(other.records, 0);
  EXPECT_EQ(owner.open_collection("notes").records, 1);

  owner.delete_collection("notes");
  EXPECT_NE(create_with_old_id("notes").id, notes.id);
  EXPECT_THAT([&] { add(contributor, {6}); }, refused("no longer has"));
}

// The files are what the parties held after these calls on the stored model "tiny". Never write them again:
// they stand for what users have stored.
//   - create(kVast, 2), with records 5 and 6 of the subject "ada" and 7 of "bob", added by `contributor`
//   - terms(kFaint, "first")
//   - a policy with a floor of (1, 1e-5) and a budget of (3, 1e-5), and one label for `client` at epsilon 1
TEST_F(Collections, ServeWhatWasStoredInVersionOne) {
  namespace fs = std::filesystem;
  restart([&] {
    const fs::path samples = source_folder() / "tests/data/stored";
    for (int party = 0; party < kParties; ++party) {
      const auto replace = fs::copy_options::overwrite_existing;
      fs::copy_file(samples / concat("version-1-tiny-party", party, ".shares"), parties.share_file(party),
                    replace);
      fs::copy(samples / concat("version-1-privacy-party", party), data(party),
               replace | fs::copy_options::recursive);
    }
  });
  notes = analyst.open_collection("notes");
  EXPECT_EQ(notes.settings.budget, kVast);
  EXPECT_EQ(notes.spending.releases, 1);
  EXPECT_TRUE(terms(kFaint, "first").repeated);
  EXPECT_THAT(counted(), ElementsAre(5, 6, 7));
  EXPECT_THAT(contributor.add_records(notes, batch_of({5, 8}), {{"5", "ada"}, {keyed(8), "ada"}}).records,
              ElementsAre(present, subject_full));
  EXPECT_THAT(add(contributor, {8}, "bob"), ElementsAre(added));
  const privacy::Query query = {.statistic = Statistic::mean, .promise = {8e5, 1e-5}, .clipping = {{10}}};
  EXPECT_THAT(analyst.release(notes, query, "").answer.values, near_mean_of(batch_of({5, 6, 7, 8})));

  const PolicyStatus status = client.policy("tiny");
  EXPECT_EQ(status.policy, (Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}}));
  EXPECT_EQ(status.spending.charge.pure_epsilon, 1);
  EXPECT_THAT([&] { expect_right_answer(client); }, refused("only noised results"));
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
