// The choice of protocol, through three real parties.

#include <csignal>

#include "core/files.h"
#include "runtime/encode/clear_model.h"
#include "tests/party/privacy_cluster.h"
#include "tests/party/tiny_decoder.h"

namespace tercet::test {
namespace {

using enum Protocol;
using testing::ElementsAre;
using testing::HasSubstr;

class Protocols : public PrivacyCluster {
 protected:
  void share(const std::vector<Protocol>& protocols = {masked, replicated, aby3, bgw}) {
    owner.share_model("tiny", *tiny_model(), {}, protocols);
  }

  std::vector<float> run(Protocol protocol) {
    return client.run(client.open_model("tiny", protocol), Task::classify, batch).outputs;
  }

  RemoteCollection create_under(Protocol protocol) {
    return notes = owner.create_collection({"notes", "tiny", kVast, {kTokens, true, true, true}, protocol});
  }

  [[nodiscard]] std::array<v1::RunRequest, kParties> requests(Protocol protocol,
                                                              const std::vector<std::uint64_t>& words,
                                                              int tokens) const {
    auto all = requests_for<v1::RunRequest>("tiny", client.open_model("tiny").sharing, protocol);
    const std::array<ReplicatedShare, kParties> shares = share_replicated(words);
    for (int party = 0; party < kParties; ++party) {
      all.at(party).set_task("classify");
      write_input({1, tokens, shares.at(party)}, all.at(party));
    }
    return all;
  }

  const TokenBatch batch = random_batch(2, 3, 0);
};

class ExactProtocol : public Protocols, public testing::WithParamInterface<Protocol> {};
class AnyProtocol : public ExactProtocol {};

const auto kName = [](const auto& each) { return std::string(protocol_name(each.param)); };
INSTANTIATE_TEST_SUITE_P(Each, ExactProtocol, testing::Values(replicated, aby3, bgw), kName);
INSTANTIATE_TEST_SUITE_P(Each, AnyProtocol, testing::ValuesIn(kProtocols), kName);

Tokens reply_of(const auto& generate) {
  Tokens tokens;
  generate([&](std::int32_t id) { return tokens.emplace_back(id) >= 0; });
  return tokens;
}

std::vector<float> logits_of(const auto& score) {
  std::vector<float> logits;
  score([&](std::span<const float> rows) {
    logits.insert(logits.end(), rows.begin(), rows.end());
    return true;
  });
  return logits;
}

TEST_P(ExactProtocol, GivesTheBitsOfTheClearEngine) {
  share({GetParam()});
  EXPECT_EQ(run(GetParam()), ClearModel(tiny_model(), ClearEngine::exact).run(Task::classify, batch));

  owner.share_model("decoder", *tiny_decoder(), {}, {GetParam()});
  const RemoteModel decoder = client.open_model("decoder", GetParam());
  const ClearModel clear(tiny_decoder(), ClearEngine::exact);
  Prompt prompt = random_prompt(3, 3);
  prompt.shape.sampling = {.temperature = 1.5, .top_k = 20};
  EXPECT_EQ(reply_of([&](auto sink) { client.generate(decoder, prompt, sink); }),
            reply_of([&](auto sink) { clear.generate(prompt, sink); }));
  prompt = random_prompt(5, 0);
  EXPECT_EQ(logits_of([&](auto sink) { client.score(decoder, prompt, sink); }),
            logits_of([&](auto sink) { clear.score(prompt, sink); }));
}

TEST_P(ExactProtocol, NoisesResultsAndReleasesStatistics) {
  share({GetParam()});
  const RemoteModel model = client.open_model("tiny", GetParam());
  const auto noised = [&] {
    return client.run_noised(model, Task::classify, batch, {.promise = kFaint, .clipping = {{20}}}).answer;
  };
  const privacy::Answer answer = noised();
  EXPECT_THAT(answer.values,
              testing::Pointwise(testing::DoubleNear(8 * answer.noise_std + 0.05), run(GetParam())));
  EXPECT_NE(noised().values, answer.values);

  create_under(GetParam());
  EXPECT_EQ(client.open_collection("notes").protocol, GetParam());
  EXPECT_THAT(add(contributor, {5, 9}), ElementsAre(Added::added, Added::added));
  EXPECT_THAT(counted(), ElementsAre(5, 9));
  const privacy::Query attention = {.statistic = privacy::Statistic::attention,
                                    .promise = kFaint,
                                    .clipping = {{8}},
                                    .query_ids = Tokens(kTokens, 5)};
  const NoisedResult first = analyst.release(notes, attention, "week-1");
  EXPECT_GT(first.answer.weight, 0.8);
  EXPECT_EQ(analyst.release(notes, attention, "week-1").answer.values, first.answer.values);
}

TEST_P(AnyProtocol, RefusesInconsistentSharesAndAnotherProtocolAtOneParty) {
  share();
  const auto expect_refused = [&](const char* text,
                                  const std::function<void(std::array<v1::RunRequest, kParties>&)>& edit) {
    auto edited = requests(GetParam(), {5, 0, 1}, 1);
    edit(edited);
    expect_no_reply(send("client", kRunMethod, edited), ErrorKind::cheating, text);
  };
  expect_refused("inconsistent", [](auto& all) { all[0].mutable_input(1)->set_words(0, 7); });
  for (const int side : {0, 1}) {
    expect_refused("inconsistent",
                   [&](auto& all) { all[2].mutable_input(side)->set_seed(std::string(32, 'x')); });
  }
  expect_refused("",
                 [](auto& all) { all[1].set_protocol(GetParam() == replicated ? "aby3" : "replicated"); });

  owner.share_model("decoder", *tiny_decoder(), {}, {replicated, aby3, GetParam()});
  for (const bool other_protocol : {false, true}) {
    auto prompts =
        requests_for<v1::DecodeRequest>("decoder", client.open_model("decoder").sharing, GetParam());
    const std::array<PromptShare, kParties> shares = share_prompt(random_prompt(2, 2));
    for (int party = 0; party < kParties; ++party) write_prompt(shares.at(party), prompts.at(party));
    other_protocol ? prompts[2].set_protocol(GetParam() == replicated ? "aby3" : "replicated")
                   : prompts[1].mutable_input(0)->set_words(0, 7);
    expect_no_reply(send("client", kDecodeMethod, prompts), ErrorKind::cheating,
                    other_protocol ? "different" : "inconsistent");
  }
}

TEST_P(AnyProtocol, AnIdOrLengthOutOfRangeGivesWhatSomeValidRequestWould) {
  share({GetParam()});
  const ClearModel clear(tiny_model(), ClearEngine::floating);
  const std::uint64_t vocabulary = tiny_model()->card.config.vocabulary;
  std::vector<std::vector<float>> honest;
  for (std::int32_t id = 0; std::cmp_less(id, vocabulary); ++id) {
    for (const int length : {1, 2, 3}) {
      honest.push_back(clear.run(
          Task::classify,
          {.records = 1, .tokens = 3, .ids = {id, 6, 7}, .type_ids = {0, 0, 0}, .lengths = {length}}));
    }
  }
  using Input = std::pair<std::uint64_t, std::uint64_t>;
  for (const auto& [id, length] : {Input{vocabulary, 3}, Input{~0ULL, 3}, Input{(1ULL << 40) + 5, 3},
                                   Input{5, 4}, Input{5, 1ULL << 63 | 2}}) {
    std::array<ResultShare, kParties> shares;
    const auto calls = send("client", kRunMethod, requests(GetParam(), {id, 6, 7, 0, 0, 0, length}, 3));
    for (int party = 0; party < kParties; ++party) {
      v1::RunReply reply;
      calls.at(party)->expect(reply);
      shares.at(party) = {reply.bits(), reply.fraction(), {reply.words().begin(), reply.words().end()}};
    }
    const auto is_it = testing::Matches(
        testing::Pointwise(testing::FloatNear(0.02F), reconstruct(compare_copies(shares, GetParam()))));
    EXPECT_TRUE(std::ranges::any_of(honest, is_it)) << "id " << id << ", length " << length;
  }
}

TEST_F(Protocols, AModelRunsUnderJustThoseThatItWasSharedFor) {
  EXPECT_THAT([&] { run(aby3); }, refused("`tercet model share --protocol masked,aby3`"));
  EXPECT_THAT([&] { create_under(bgw); }, refused("not shared for the protocol bgw"));

  share({bgw, aby3});
  EXPECT_EQ(read_file(parties.share_file(0)).at(8), 3);  // A release that has only masked refuses it.
  const StoredModel stored = client.list_models().at(0);
  EXPECT_THAT(stored.protocols, ElementsAre(aby3, bgw));
  EXPECT_EQ(stored.scheme, "replicated-z64,replicated-p61");
  restart();
  EXPECT_EQ(run(bgw), run(aby3));
  EXPECT_THAT([&] { run(masked); }, refused("(it was for: aby3, bgw)"));
  EXPECT_THAT([&] { run(replicated); }, refused("not shared for"));

  // An upload that stops in its second scheme leaves both of the old ones.
  const std::string before = read_file(parties.share_file(0));
  const auto stop = [](std::uint64_t done, std::uint64_t total) { ensure(4 * done < 3 * total, "stopped"); };
  EXPECT_THAT(
      [&] {
        owner.share_model("tiny", *tiny_model(), stop, {masked, bgw});
      },
      fails_with(ErrorKind::internal, "stopped"));
  EXPECT_TRUE(read_file(parties.share_file(0)) == before);
  EXPECT_EQ(run(bgw), run(aby3));
}

TEST_F(Protocols, OneOperatorIsEnoughToDemandAby3) {
  share();
  create_under(masked);
  add(contributor, {5});
  const std::filesystem::path config = parties.config_file(2);
  restart([&] {
    parties.folder.write("party2/party.toml", "weakest_protocol = \"aby3\"\n" + read_file(config));
  });
  EXPECT_EQ(client.status()[2].weakest_protocol, aby3);

  const auto too_weak = refused("party 2: its operator's policy allows no protocol weaker than aby3");
  for (const Protocol protocol : {masked, replicated, bgw}) EXPECT_THAT([&] { run(protocol); }, too_weak);
  EXPECT_THAT(
      [&] {
        return client.run_noised(client.open_model("tiny"), Task::classify, batch,
                                 {.promise = kFaint, .clipping = {{1}}});
      },
      too_weak);
  EXPECT_THAT([&] { add(contributor, {6}); }, too_weak);
  EXPECT_THAT([&] { terms(); }, too_weak);
  EXPECT_THAT([&] { share({masked, bgw}); }, too_weak);
  owner.share_model("decoder", *tiny_decoder(), {}, {masked, aby3});
  EXPECT_THAT([&] { client.generate(client.open_model("decoder"), random_prompt(2, 2), {}); }, too_weak);
  EXPECT_EQ(run(aby3).size(), 2 * tiny_model()->card.labels.size());
  EXPECT_THAT(contributor.remove_records(notes, {"keyed:5."}, {}), ElementsAre("keyed:5."));
}

TEST_F(Protocols, AnOwnersDemandLastsAndOnePartyCannotLiftIt) {
  share();
  owner.set_policy("other", Policy{kFaint, kFaint});
  owner.set_weakest_protocol("tiny", bgw);
  EXPECT_THAT([&] { client.set_weakest_protocol("tiny", aby3); }, refused("needs the role"));
  owner.set_weakest_protocol("tiny", aby3);
  owner.set_policy("tiny", std::nullopt);
  share();
  restart();
  EXPECT_EQ(client.policy("tiny").weakest_protocol, aby3);
  EXPECT_EQ(client.policy("other").policy, (Policy{kFaint, kFaint}));

  for (const int party : {0, 1})
    EXPECT_EQ(database(party, "policies.sqlite").run("DELETE FROM weakest_protocols"), 1);
  EXPECT_THAT([&] { run(replicated); },
              refused("party 2: the policy of model \"tiny\" allows no protocol weaker than aby3"));
  EXPECT_THAT([&] { create_under(masked); }, refused("Use option `protocol` aby3"));
  EXPECT_THAT([&] { return client.policy("tiny"); }, refused("different policies"));
  owner.set_weakest_protocol("tiny", masked);
  expect_right_answer(client);
}

TEST_F(Protocols, ACollectionTakesNothingUnderAWeakerOneAndAnIdRepeatsOnlyItsOwn) {
  share();
  create_under(masked);
  owner.create_collection({"empty", "tiny", kVast, {.tokens = kTokens, .terms = true}, aby3});
  add(contributor, {5});
  terms(kFaint, "week-1");
  notes.protocol = aby3;
  add(contributor, {6});
  EXPECT_THAT([&] { terms(kFaint, "week-1"); }, bad_input("with other parameters"));
  for (const Protocol protocol : kProtocols) {
    notes.protocol = protocol;
    EXPECT_THAT(counted(), ElementsAre(5, 6)) << protocol_name(protocol);
  }

  notes = owner.create_collection({"strict", "tiny", kVast, {.tokens = kTokens, .terms = true}, aby3});
  add(contributor, {7, 8});
  restart();
  EXPECT_EQ(client.open_collection("notes").settings.protocol, masked);
  EXPECT_EQ(client.open_collection("notes").records, 2);
  for (const Protocol protocol : {masked, replicated, bgw}) {
    notes.protocol = protocol;
    EXPECT_THAT([&] { add(contributor, {9}); }, refused("was made under aby3"));
    EXPECT_THAT([&] { terms(); }, refused("was made under aby3"));
  }

  // One party cannot leave a record out of a release.
  notes.protocol = aby3;
  EXPECT_EQ(database(1, "collections.sqlite").run("DELETE FROM records WHERE id = 'keyed:8.'"), 1);
  EXPECT_THAT([&] { terms(); }, fails_with(ErrorKind::cheating, "Party 1 denies holding 1"));
  EXPECT_THAT(add(contributor, {7, 8}), ElementsAre(Added::present, Added::added));
  EXPECT_THAT(counted(), ElementsAre(7, 8));
  EXPECT_THAT(read_file(parties.log(0)), HasSubstr("security event: "));

  // Nor by leaving the other two with different copies, nor by claiming that its id is taken.
  const auto change = [&](int party, const char* statement) {
    EXPECT_EQ(database(party, "collections.sqlite").run(statement), 1);
  };
  for (const int party : {0, 1}) change(party, "DELETE FROM records WHERE id = 'keyed:8.'");
  EXPECT_THAT([&] { terms(); }, fails_with(ErrorKind::cheating, "Party 2 alone holds 1"));
  EXPECT_THAT([&] { add(client, {8}); }, fails_with(ErrorKind::cheating, "whether another contributor"));
}

TEST_F(Protocols, ADemandForAby3ReachesThePartiesThatAreUp) {
  share();
  parties.signal(2, SIGTERM);
  EXPECT_THAT([&] { owner.set_weakest_protocol("tiny", aby3); },
              fails_with(ErrorKind::unavailable, "only some parties"));
  parties.start(2);
  parties.await_ready();
  EXPECT_THAT([&] { run(masked); }, refused("aby3"));
}

}  // namespace
}  // namespace tercet::test
