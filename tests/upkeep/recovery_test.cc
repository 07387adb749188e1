#include <fstream>
#include <numeric>

#include "api/trust/consent.h"
#include "core/files.h"
#include "tests/upkeep/upkeep_cluster.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using enum Protocol;
using testing::ElementsAre;
using testing::HasSubstr;

using Recovery = UpkeepCluster;

/// Each bit of the difference from the secret is set about half the time, and no word is right.
void expect_unrelated(const Words& guess, const Words& secret, int bits) {
  ASSERT_EQ(guess.size(), secret.size());
  ASSERT_GT(guess.size(), 50);
  for (int bit = 0; bit < bits; ++bit) {
    double set = 0;
    for (std::size_t i = 0; i < guess.size(); ++i)
      set += static_cast<double>((guess[i] ^ secret[i]) >> bit & 1);
    const auto size = static_cast<double>(guess.size());
    EXPECT_NEAR(set, size / 2, 3.5 * std::sqrt(size)) << "bit " << bit;
  }
  EXPECT_EQ(std::inner_product(guess.begin(), guess.end(), secret.begin(), 0, std::plus(), std::equal_to()),
            0);
}

TEST_F(Recovery, OfEachPartyInTurnGivesTheSameResultsAndMakesItsOldDiskUseless) {
  owner.share_model("tiny", *tiny_model(), {}, {masked, bgw});
  owner.set_policy("guarded", Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}});
  owner.set_weakest_protocol("guarded", aby3);
  create();
  add(contributor, {5, 6, 7});
  const auto exact = [&] {
    return client.run(client.open_model("tiny", bgw), Task::classify, batch_of({5})).outputs;
  };
  const std::vector<float> logits = exact();
  const std::vector<double> answer = terms(kFaint, "first").answer.values;

  using Reader = std::function<Held(const fs::path&, int)>;
  const std::vector<std::pair<Reader, Modulus>> readers = {
      {[](const fs::path& disk, int party) { return weights_on(disk, party); }, Modulus::ring},
      {[](const fs::path& disk, int party) { return weights_on(disk, party, Modulus::mersenne); },
       Modulus::mersenne},
      {records_on, Modulus::ring},
      {answers_on, Modulus::ring}};
  std::vector<Words> secrets;
  secrets.reserve(readers.size());
  for (const auto& [read, modulus] : readers)
    secrets.push_back(combine(read(data(0), 0), read(data(1), 1), modulus));

  for (int lost = 0; lost < kParties; ++lost) {
    const privacy::Spending spent = analyst.open_collection("notes").spending;
    const fs::path old = wipe(lost);
    EXPECT_THAT(exact, refused("has no share"));
    EXPECT_EQ(recover(lost), "");

    EXPECT_EQ(
        privacy::Ledger(data(lost, "ledger.sqlite")).spending(collection::account_name(notes.id)).charge,
        spent.charge);
    EXPECT_EQ(exact(), logits);
    expect_right_answer(client);
    const NoisedResult again = terms(kFaint, "first");
    EXPECT_TRUE(again.repeated);
    EXPECT_EQ(again.answer.values, answer);
    EXPECT_EQ(again.spending.charge, spent.charge);
    EXPECT_THAT(counted(), ElementsAre(5, 6, 7));
    const PolicyStatus policy = client.policy("guarded");
    EXPECT_EQ(policy.policy, (Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}}));

    for (std::size_t kind = 0; kind < readers.size(); ++kind) {
      const auto& [read, modulus] = readers[kind];
      for (const int survivor : {next_party(lost), previous_party(lost)}) {
        const Held fresh = read(data(survivor), survivor);
        EXPECT_TRUE(combine(read(data(lost), lost), fresh, modulus) == secrets[kind]);
        expect_unrelated(combine(read(old, lost), fresh, modulus), secrets[kind], 60);
        expect_unrelated(combine(fresh, read(old, lost), modulus), secrets[kind], 60);
      }
    }
  }
}

TEST_F(Recovery, KeepsACollectionUnderEachExactProtocol) {
  owner.share_model("tiny", *tiny_model(), {}, {replicated, aby3, bgw});
  int lost = 0;
  for (const Protocol protocol : {replicated, aby3, bgw}) {
    notes = owner.create_collection({"notes", "tiny", kVast, {kTokens, true, true, true}, protocol});
    add(contributor, {5, 6});
    const std::vector<double> answer = terms(kFaint, "first").answer.values;
    wipe(lost);
    EXPECT_EQ(recover(lost++), "");
    EXPECT_EQ(terms(kFaint, "first").answer.values, answer);
    EXPECT_THAT(counted(), ElementsAre(5, 6));
    owner.delete_collection("notes");
  }
}

TEST_F(Recovery, GoesThroughSeveralPagesAndBringsABackupUpToDate) {
  notes = owner.create_collection({"notes", "tiny", kVast, {.tokens = kTokens, .terms = true}});
  const auto add_range = [&](int first, int count) {
    std::vector<RecordName> names(count);
    for (int i = 0; i < count; ++i) names[i].id = keyed(first + i);
    contributor.add_records(notes, batch_of(std::vector(count, 5)), names);
  };
  add_range(0, 700);
  owner.share_model("gone", *tiny_model());
  fs::copy(data(1), parties.path("backup"), fs::copy_options::recursive);
  add_range(700, 500);
  const std::vector<double> answer = terms(kFaint, "first").answer.values;
  contributor.remove_records(notes, {"keyed:3.", "keyed:699."}, {});
  owner.share_model("later", *tiny_model());
  owner.remove_model("gone");
  restart_party(1, [&] {
    fs::remove_all(data(1));
    fs::rename(parties.path("backup"), data(1));
  });

  EXPECT_THAT([&] { terms(kFaint, "first"); }, refused("nothing was charged"));
  EXPECT_EQ(recover(1),
            "only party 1 has a share of model \"gone\". Remove it with `tercet model remove`.\n");
  EXPECT_EQ(terms(kFaint, "first").answer.values, answer);
  EXPECT_EQ(counted().size(), 1198);
  EXPECT_EQ(collection::Store(data(1), 1).count(notes.id), 1198);
  EXPECT_NO_THROW(static_cast<void>(client.open_model("later")));
}

TEST_F(Recovery, AFlippedBitIsNamedAndRepaired) {
  create();
  add(contributor, {5, 6});
  const Words before = weights();
  restart_party(0, [&] {
    std::string bytes = read_file(parties.share_file(0));
    bytes.at(bytes.size() / 2) ^= 4;
    std::ofstream(parties.share_file(0), std::ios::binary) << bytes;
  });
  edit(0, "UPDATE records SET seal = zeroblob(160) WHERE id = 'keyed:6.'");
  const auto names_file = fails_with(ErrorKind::internal, parties.share_file(0).string() + " is damaged");
  EXPECT_THAT([&] { expect_right_answer(client); }, names_file);
  EXPECT_THAT([&] { terms(); }, fails_with(ErrorKind::internal, "damaged shares of record \"keyed:6.\""));
  EXPECT_THAT([&] { refresh(); }, names_file);

  EXPECT_THAT(recover(0), HasSubstr("party 0 had a damaged share"));
  EXPECT_TRUE(weights() == before);
  expect_right_answer(client);
  EXPECT_THAT(counted(), ElementsAre(5, 6));
}

TEST_F(Recovery, CatchesASurvivorThatAltersAComponent) {
  create();
  add(contributor, {5, 6});
  wipe(0);
  const auto attempt = [&](int survivor, const std::string& text, const std::function<void()>& forge) {
    fs::copy(data(survivor), parties.path("honest"), fs::copy_options::recursive);
    forge();
    EXPECT_THAT([&] { recover(0); }, fails_with(ErrorKind::cheating, text));
    return [this, survivor] {
      fs::rename(parties.path("honest") / kReplicatedScheme / "tiny.shares", parties.share_file(survivor));
      fs::remove_all(parties.path("honest"));
    };
  };
  const auto with_model = [&](int survivor, const std::string& text, auto tensor, auto seal) {
    attempt(survivor, text, [&] { forge_model(data(survivor), survivor, tensor, seal); })();
    EXPECT_FALSE(fs::exists(parties.share_file(0)));
  };
  with_model(
      1, "party 1 has altered its component of model", [](TensorShare& t) { ++t.share[0].words[0]; },
      nullptr);
  with_model(
      2, "party 2 has altered its component of model",
      [](TensorShare& t) { t.share[1].seed = Key::random(); }, nullptr);
  with_model(1, "different commitments", nullptr, [](std::optional<Seal>& seal) { seal.reset(); });
  EXPECT_THAT(read_file(parties.log(2)), HasSubstr("security event"));

  wipe(0);
  attempt(2, "party 2 has altered its component of record",
          [&] { forge_records(data(2), 2, [](collection::HeldRecord& held) { ++held.components[1][0]; }); });
  EXPECT_TRUE(collection::Store(data(0), 0).find("").empty());
  forge_records(data(2), 2, [](collection::HeldRecord& held) { --held.components[1][0]; });
  EXPECT_EQ(recover(0), "");
  EXPECT_THAT(counted(), ElementsAre(5, 6));
}

TEST_F(Recovery, ReportsARecordThatASurvivorDenies) {
  create();
  add(contributor, {5, 6});
  edit(1, "DELETE FROM records WHERE id = 'keyed:6.'");
  wipe(0);
  EXPECT_THAT([&] { recover(0); }, refused("were not refreshed: \"keyed:6.\""));
  owner.remove_records(notes, {"keyed:6."}, {});
  EXPECT_EQ(recover(0), "");
  EXPECT_THAT(counted(), ElementsAre(5));
}

TEST_F(Recovery, TakesTheStricterOfTwoPolicies) {
  owner.set_policy("tiny", Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}});
  edit(1, "UPDATE policies SET floor_epsilon = 50, budget_epsilon = 0, budget_delta = 0", "policies.sqlite");
  wipe(0);
  EXPECT_THAT(recover(0), HasSubstr("different policies"));
  edit(1, "UPDATE policies SET floor_epsilon = 1, budget_epsilon = 3, budget_delta = 1e-5",
       "policies.sqlite");
  EXPECT_EQ(client.policy("tiny").policy, (Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}}));
}

TEST_F(Recovery, NeedsEachOperatorsConsentForThatSeatAndUsesItUp) {
  using std::chrono::hours;
  wipe(2);
  const auto seat = [&](int party) { return load_party_config(parties.config_file(0)).parties.at(party); };
  const auto now = std::chrono::system_clock::now();
  const auto expect_refused = [&](int party, const std::string& cause) {
    EXPECT_THAT([&] { recover(2, "owner"); }, refused(concat("party ", party, ": it takes no part")));
    EXPECT_THAT([&] { recover(2, "owner"); }, refused(cause));
    EXPECT_FALSE(fs::exists(parties.share_file(2)));
  };
  for (int party = 0; party < kParties; ++party) upkeep::give_consent(data(party), seat(2), now + hours(1));
  EXPECT_THAT([&] { recover(2, "client"); }, refused("needs the role \"owner"));
  for (int party = 0; party < kParties; ++party) {
    upkeep::withdraw_consent(data(party));
    EXPECT_THAT([&] { recover(2, "owner"); }, refused("has not consented"));
    upkeep::give_consent(data(party), seat(2), now + hours(1));
  }
  upkeep::give_consent(data(1), seat(0), now + hours(1));
  expect_refused(1, "only for party 0");
  upkeep::give_consent(data(1), seat(2), now - hours(1));
  expect_refused(1, "has expired");
  upkeep::give_consent(data(1), {2, {}, rpc::make_authority().certificate}, now + hours(1));
  expect_refused(1, "another certificate was pinned");

  upkeep::give_consent(data(1), seat(2), now + hours(1));
  recover(2, "owner");
  expect_right_answer(client);
  EXPECT_THAT([&] { recover(2, "owner"); }, refused("has not consented"));
}

TEST_F(Recovery, RebuildsAndSealsWhatAnEarlierReleaseStored) {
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
  const Words before = weights();
  wipe(1);
  EXPECT_THAT(recover(1),
              testing::AllOf(HasSubstr("model \"tiny\" had no seal"),
                             HasSubstr("collection \"notes\" had no seal"), HasSubstr("is charged again")));
  wipe(2);
  EXPECT_EQ(recover(2), "");
  EXPECT_TRUE(weights() == before);
  notes = analyst.open_collection("notes");
  EXPECT_EQ(notes.spending.releases, 1);
  EXPECT_THAT(counted(), ElementsAre(5, 6, 7));
  EXPECT_EQ(client.policy("tiny").spending.charge.pure_epsilon, 1);
}

}  // namespace
}  // namespace tercet::test
