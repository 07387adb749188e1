// What one party says outside the engine, to the client or to its peers, under aby3.

#include <cmath>
#include <cstring>

#include "api/privacy_wire.h"
#include "runtime/encode/clear_model.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/cluster/test_cluster.h"
#include "tests/party/tiny_decoder.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

using Bytes = std::vector<std::byte>;

auto cheating(const std::string& text) {
  return fails_with(ErrorKind::cheating, text);
}

class LyingParty : public testing::Test {
 protected:
  RemoteModel share(const std::string& name, const Model& model) {
    admin.share_model(name, model, {}, {Protocol::masked, Protocol::replicated, Protocol::aby3});
    return admin.open_model(name, Protocol::aby3);
  }

  /// Makes `liar` behave so for one action, which must throw as `matcher` says.
  void expect_caught(int liar, Conduct conduct, const std::function<void()>& action, const auto& matcher) {
    parties.set_conduct(liar, std::move(conduct));
    EXPECT_THAT(action, matcher) << "party " << liar;
    parties.set_conduct(liar, {});
  }

  void await_security_event(int party, const std::string& text) {
    wait_until([&] { return parties.take_log(party).find("security event: " + text) != std::string::npos; });
  }

  InterposedCluster parties;
  Cluster admin{parties.path("admin.toml")};
  const TokenBatch batch = random_batch(1, 2, 0);
};

TEST_F(LyingParty, CannotChangeAResultAsItCanUnderReplicated) {
  RemoteModel model = share("tiny", *tiny_model());
  const auto run = [&] { return admin.run(model, Task::classify, batch).outputs; };
  const auto lie = [](const std::function<void(v1::RunReply&)>& change) {
    return Conduct{.reply = changing(kRunMethod, change)};
  };
  const Conduct first_word = lie([](v1::RunReply& reply) { reply.set_words(0, reply.words(0) ^ 1); });
  const std::vector<float> right = run();

  for (int liar = 0; liar < kParties; ++liar)
    expect_caught(liar, first_word, run, cheating("different copies"));
  for (int party = 0; party < kParties; ++party) await_security_event(party, "\"admin\" reports");
  expect_caught(1, lie([](v1::RunReply& reply) { *reply.mutable_words()->rbegin() += 1ULL << 63; }), run,
                cheating("different copies"));
  expect_caught(0, lie([](v1::RunReply& reply) { reply.set_fraction(reply.fraction() + 1); }), run,
                cheating("format"));
  expect_caught(2, lie([](v1::RunReply& reply) { reply.mutable_words()->Truncate(reply.words_size() / 2); }),
                run, cheating("wrong size"));
  expect_caught(2,
                {.reply =
                     [](std::string_view method, std::string& reply) {
                       if (method == kRunMethod) reply = "\xff";
                     }},
                run, cheating("malformed"));
  const auto open = [&] { return admin.open_model("tiny", Protocol::aby3); };
  expect_caught(0,
                {.reply = changing<v1::DescribeReply>(
                     kDescribeMethod, [](auto& reply) { *reply.mutable_models(0)->mutable_card() += ' '; })},
                open, cheating("do not confirm"));
  expect_caught(2,
                {.reply = changing<v1::DescribeReply>(
                     kDescribeMethod,
                     [](auto& reply) { reply.mutable_models(0)->mutable_header()->clear_protocols(); })},
                open, cheating("describe it differently"));
  EXPECT_EQ(run(), right);

  model.protocol = Protocol::replicated;
  parties.set_conduct(1, first_word);
  EXPECT_NE(run(), right);
}

TEST_F(LyingParty, IsReportedThoughItIsTheFirstToSayThatTheSessionBroke) {
  const RemoteModel model = share("tiny", *tiny_model());
  const auto run = [&] { return admin.run(model, Task::classify, batch).outputs; };
  const auto give_up = [](std::string_view method, const std::function<void()>& serve) {
    if (method == kRunMethod) fail(ErrorKind::unavailable, "the session broke");
    serve();
  };
  const auto report_late = [](std::string_view method, const std::function<void()>& serve) {
    if (method != kRunMethod) return serve();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    fail(ErrorKind::cheating, "a check failed");
  };
  parties.set_conduct(1, {.call = give_up});
  parties.set_conduct(2, {.call = give_up});
  expect_caught(0, {.call = report_late}, run, cheating("a check failed"));
}

TEST_F(LyingParty, AMessageOfTheWrongSizeIsASecurityEventAndThePartiesServeOn) {
  const RemoteModel model = share("tiny", *tiny_model());
  const auto run = [&] { return admin.run(model, Task::classify, batch).outputs; };
  for (int liar = 0; liar < kParties; ++liar) {
    expect_caught(liar,
                  {.message =
                       [](int, int, std::size_t index, Bytes& message) {
                         if (index == 2) message.emplace_back();
                       }},
                  run, cheating("were expected"));
    for (int party = 0; party < kParties; ++party) await_security_event(party, kRunMethod.name);
  }
  EXPECT_EQ(run(), ClearModel(tiny_model(), ClearEngine::exact).run(Task::classify, batch));
}

TEST_F(LyingParty, NoTokenOrRowThatItAltersReachesTheCaller) {
  const RemoteModel model = share("decoder", *tiny_decoder());
  const auto second_reply = [](const std::function<void(v1::DecodeReply&)>& change) {
    return Conduct{.reply = changing<v1::DecodeReply>(kDecodeMethod,
                                                      [change, seen = std::make_shared<int>()](auto& reply) {
                                                        if (++*seen == 2) change(reply);
                                                      })};
  };
  const auto flip = [](v1::DecodeReply& reply) { reply.mutable_values()->front() ^= 1; };
  int delivered = 0;
  const auto generate = [&] {
    admin.generate(model, random_prompt(2, 3), [&](std::int32_t) { return ++delivered > 0; });
  };
  expect_caught(1, second_reply(flip), generate, cheating("different copies"));
  EXPECT_EQ(std::exchange(delivered, 0), 1);
  expect_caught(2, second_reply([](v1::DecodeReply& reply) { reply.set_ended_at(0); }), generate,
                fails_with(ErrorKind::unavailable, "lost its connection"));
  EXPECT_LE(std::exchange(delivered, 0), 1);

  const auto score = [&] { admin.score(model, random_prompt(2, 0), [&](auto) { return ++delivered > 0; }); };
  expect_caught(0, {.reply = changing<v1::DecodeReply>(kDecodeMethod, flip)}, score,
                cheating("different copies"));
  EXPECT_EQ(delivered, 0);
}

TEST_F(LyingParty, TheLeaderCannotSeatARequestInTheBatchOfAWeakerProtocol) {
  const RemoteModel strong = share("decoder", *tiny_decoder());
  // A request's second message from the leader is its place, which starts with the id of its batch.
  constexpr std::size_t kPlaceBytes = 40;
  std::array<std::byte, 16> weak_batch{};
  parties.set_conduct(0, {.message = [&](int session, int, std::size_t, Bytes& message) {
                        if (message.size() != kPlaceBytes) return;
                        if (session == 0) std::copy_n(message.begin(), weak_batch.size(), weak_batch.begin());
                        if (session == 2) std::ranges::copy(weak_batch, message.begin());
                      }});
  int tokens = 0;
  admin.generate(admin.open_model("decoder"), random_prompt(2, 8000), [&](std::int32_t) {
    if (++tokens > 1) return false;
    EXPECT_THAT([&] { admin.generate(strong, random_prompt(2, 2), [](std::int32_t) { return true; }); },
                cheating("the batch of another model or protocol"));
    return true;
  });
  EXPECT_EQ(tokens, 2);
}

TEST_F(LyingParty, TheLeaderCannotAdvanceASequenceTwiceInAStep) {
  const RemoteModel model = share("decoder", *tiny_decoder());
  // A plan is five counts, and then its lists. Each peer's state counts the lists since the first plan.
  std::array<int, kParties> lists = {-1, -1, -1};
  const auto double_it = [&](int session, int to, std::size_t, Bytes& message) {
    std::array<std::uint64_t, 5> counts{};
    if (session != 1) return;
    if (lists.at(to) < 0 && message.size() == sizeof counts) {
      std::memcpy(counts.data(), message.data(), sizeof counts);
      if (counts[1] != 1 || counts[2] != 1) return;
      message[16] = std::byte{2};
      lists.at(to) = 0;
    } else if (lists.at(to) >= 0 && ++lists.at(to) == 3) {
      const Bytes once = message;
      message.insert(message.end(), once.begin(), once.end());
    }
  };
  expect_caught(
      0, {.message = double_it},
      [&] { admin.generate(model, random_prompt(2, 2), [](std::int32_t) { return true; }); },
      cheating("advances a request twice"));
  for (int party = 0; party < kParties; ++party) await_security_event(party, "a batch was dropped");
}

TEST_F(LyingParty, CannotChangeANoisedResultAStoredAnswerOrWhatACollectionHolds) {
  const RemoteModel model = share("tiny", *tiny_model());
  const auto shift = [](v1::NoisedReply& reply) {
    reply.mutable_result()->set_words(0, reply.result().words(0) + 1);
  };
  const auto noised = [&] {
    return admin.run_noised(model, Task::classify, batch, {.promise = {1, 1e-5}, .clipping = {{1}}});
  };
  expect_caught(2, {.reply = changing<v1::NoisedReply>(kRunNoisedMethod, shift)}, noised,
                cheating("different copies"));

  const RemoteCollection notes =
      admin.create_collection({"notes", "tiny", {10, 1e-5}, {.tokens = 2, .terms = true}, Protocol::aby3});
  const auto add = [&] {
    return admin.add_records(notes, random_batch(2, 2, 0), {{"keyed:a.", ""}, {"keyed:b.", ""}});
  };
  expect_caught(1,
                {.reply = changing<v1::AddReply>(
                     kAddRecordsMethod, [](auto& reply) { reply.set_outcomes(1, v1::AddReply::TAKEN); })},
                add, cheating("which records"));
  const auto release = [&] {
    return admin.release(notes, {.statistic = privacy::Statistic::terms, .promise = {1, 1e-5}, .term_cap = 1},
                         "first");
  };
  const NoisedResult right = release();
  for (const std::function<void(v1::NoisedReply&)>& change :
       std::vector<std::function<void(v1::NoisedReply&)>>{shift, [](auto& reply) { reply.set_records(1); },
                                                          [](auto& reply) { reply.set_repeated(false); },
                                                          [](auto& reply) { reply.clear_spending(); }}) {
    expect_caught(0, {.reply = changing(kReleaseMethod, change)}, release, cheating("different"));
  }
  EXPECT_EQ(release().answer.values, right.answer.values);

  for (const double claimed : {0.0, 1e9, std::nan("")}) {
    parties.set_conduct(
        1, {.reply = changing<v1::CollectionsReply>(kDescribeCollectionsMethod, [=](auto& reply) {
              reply.mutable_collections(0)->set_records(claimed == 0 ? 0 : 99);
              reply.mutable_collections(0)->mutable_spending()->set_shift_squared(claimed);
            })});
    const RemoteCollection seen = admin.open_collection("notes");
    EXPECT_EQ(seen.records, 2);
    EXPECT_EQ(seen.spending.charge, right.spending.charge);
  }
  expect_caught(
      1,
      {.reply = changing<v1::CollectionsReply>(
           kDescribeCollectionsMethod,
           [](auto& reply) { reply.mutable_collections(0)->set_protocol("masked"); })},
      [&] { return admin.open_collection("notes"); }, cheating("different settings"));
  parties.set_conduct(2, {.reply = changing<v1::WithdrawReply>(kRemoveRecordsMethod, [](auto& reply) {
                            reply.add_ids("keyed:b.");
                            reply.add_ids("keyed:b.");
                          })});
  EXPECT_THAT(admin.remove_records(notes, {"keyed:a."}, {}), testing::ElementsAre("keyed:a."));
}

}  // namespace
}  // namespace tercet::test
