#include <list>

#include "net/three_parties.h"
#include "tests/party/memory_schedulers.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

constexpr schedule::Limits kAmple = {1 << 30, 32};
constexpr int kEndless = 8000;

/// The rounds of a decoder's own steps, with no schedule.
std::uint32_t bare_rounds(const MemorySchedulers& parties, const Prompt& prompt) {
  const std::array<PromptShare, kParties> shares = share_prompt(prompt);
  return run_three_parties([&](Peers& peers) {
           SharedDecoder decoder(parties.model(peers.self()), peers, "test", pages_for(prompt.shape));
           decoder.join(0, shares.at(peers.self()));
           for (int step = 0; step < prompt.shape.new_tokens; ++step) {
             decoder.step(std::array<std::uint64_t, 1>{0});
           }
         })
      .rounds;
}

TEST(Scheduler, SixteenRequestsTakeTheRoundsOfOne) {
  MemorySchedulers parties({kAmple, kAmple, kAmple});
  const std::vector<std::uint32_t> alone = MemoryClient(parties, random_prompt(5, 4)).rounds();
  ASSERT_EQ(alone.size(), 4);
  const std::uint32_t step = alone[3] - alone[2];
  EXPECT_LE(step, bare_rounds(parties, random_prompt(5, 3)) - bare_rounds(parties, random_prompt(5, 2)) + 2);

  MemorySchedulers busy({kAmple, kAmple, kAmple});
  busy.hold_until = 16;
  std::list<MemoryClient> clients;
  for (int index = 0; index < 16; ++index) clients.emplace_back(busy, random_prompt(1 + index % 8, 4, index));
  for (int index = 0; MemoryClient & client : clients) {
    expect_greedy(random_prompt(1 + index % 8, 4, index), client.tokens());
    EXPECT_EQ(client.rounds(), alone);
    ++index;
  }
  EXPECT_EQ(busy.batches, 1);
}

TEST(Scheduler, NoClientIsToldOfAStepThatServedAnother) {
  for (const bool sees_load : {false, true}) {
    MemorySchedulers parties({kAmple, kAmple, kAmple});
    parties.hold_until = 3;
    MemoryClient tracing(parties, random_prompt(5, 5), true, {"ada", Metering::trace, "", sees_load});
    MemoryClient counting(parties, random_prompt(5, 4), true, {"ada", Metering::operators, "", sees_load});
    MemoryClient stranger(parties, random_prompt(5, 2), true, {"bob"});
    EXPECT_FALSE(stranger.readings());
    ASSERT_EQ(counting.readings().has_value(), sees_load);
    ASSERT_EQ(tracing.readings().has_value(), sees_load);
    if (!sees_load) continue;
    const Readings counted = counting.readings().value_or(Readings{});
    EXPECT_EQ(counted.operators.at("sample").calls, 2);
    EXPECT_TRUE(counted.spans.empty());
    const Readings traced = tracing.readings().value_or(Readings{});
    EXPECT_EQ(traced.operators.at("sample").calls, 3);
    EXPECT_EQ(std::ranges::count(traced.spans, "sample", &Span::name), 3);
  }
}

TEST(Scheduler, OnlyAnAdminsCostShowsTheShapesOfOtherClientsRequests) {
  const auto cost_beside = [](const Prompt& other, const char* its_sender, bool sees_load) {
    MemorySchedulers parties({kAmple, kAmple, kAmple});
    parties.hold_until = 2;
    MemoryClient own(parties, random_prompt(5, 5), true, {.certificate = "ada", .sees_load = sees_load});
    const MemoryClient neighbour(parties, other, true, {its_sender});
    return std::pair(own.bytes(), own.rounds());
  };
  const Prompt small = random_prompt(2, 1);
  const Prompt large = random_prompt(9, 3);
  EXPECT_EQ(cost_beside(small, "bob", false), cost_beside(large, "bob", false));
  EXPECT_THAT(cost_beside(small, "bob", false), testing::Pair(testing::Each(0), testing::Each(0)));
  EXPECT_LT(cost_beside(small, "bob", true).first.back(), cost_beside(large, "bob", true).first.back());
  EXPECT_LT(cost_beside(small, "ada", false).first.back(), cost_beside(large, "ada", false).first.back());
}

TEST(Scheduler, ACancellationAtAnyOnePartyEndsTheRequestAtAll) {
  MemorySchedulers parties({kAmple, kAmple, kAmple});
  const Prompt prompt = random_prompt(3, kEndless);
  MemoryClient bystander(parties, prompt);
  parties.await_sequences(1);
  for (int quitter = 0; quitter < kParties; ++quitter) {
    MemoryClient client(parties, random_prompt(9, kEndless, 1));
    parties.await_sequences(2);
    client.gone.at(quitter) = true;
    for (int party = 0; party < kParties; ++party) EXPECT_EQ(client.end(party), quitter);
    parties.await_sequences(1);
  }
  bystander.gone[0] = true;
  expect_greedy(prompt, bystander.tokens());
  parties.await_sequences(0);
  EXPECT_EQ(parties.batches, 1);
}

TEST(Scheduler, ACancellationAtAnyMomentOfAdmissionHarmsNoOther) {
  MemorySchedulers parties({kAmple, kAmple, kAmple});
  const Prompt prompt = random_prompt(3, kEndless);
  MemoryClient bystander(parties, prompt);
  wait_until([&] { return bystander.results > 0; });
  for (int attempt = 0; attempt < 30; ++attempt) {
    MemoryClient client(parties, random_prompt(1, 64));
    std::this_thread::sleep_for(std::chrono::microseconds(attempt * attempt * 5));
    client.gone.at(attempt % kParties) = true;
  }
  parties.await_sequences(1);
  bystander.gone[0] = true;
  expect_greedy(prompt, bystander.tokens());
  EXPECT_EQ(parties.batches, 1);
}

TEST(Scheduler, ASlowReaderIsPausedAloneAndLosesNothing) {
  MemorySchedulers parties({kAmple, kAmple, kAmple}, 0);
  const Prompt prompt = random_prompt(4, 6);
  MemoryClient slow(parties, prompt, false);
  wait_until([&] { return slow.results == 2; });
  EXPECT_EQ(MemoryClient(parties, random_prompt(4, 6, 1)).tokens().size(), 6);
  EXPECT_EQ(slow.results, 2);
  slow.reads_party_one = true;
  EXPECT_EQ(slow.tokens().size(), 6);
  expect_greedy(prompt, slow.tokens());
}

TEST(Scheduler, AReplyThatRunsOnOrStandsStillGivesTheOnlySeatToAnotherClientAtAllThree) {
  for (const bool reads : {true, false}) {
    MemorySchedulers parties({{{1 << 30, 1}, kAmple, kAmple}}, 0);
    const Prompt prompt = random_prompt(3, kEndless);
    MemoryClient seated(parties, prompt, reads, {.client = "ada"});
    parties.await_sequences(1);
    EXPECT_EQ(MemoryClient(parties, random_prompt(4, 2), true, {.client = "bob"}).tokens().size(), 2);
    seated.reads_party_one = true;
    for (int party = 0; party < kParties; ++party) EXPECT_EQ(seated.end(party), kGaveWay);
    EXPECT_EQ(seated.tokens().size() >= 16, reads);
    expect_greedy(prompt, seated.tokens());
  }
}

TEST(Scheduler, TheLeastLimitsOfTheThreeCount) {
  const std::uint64_t page = page_bytes(tiny_decoder()->card);
  MemorySchedulers parties({kAmple, {2 * page, 32}, {1 << 30, 1}}, 0);
  MemoryClient large(parties, random_prompt(8, 2 * kPageTokens));
  for (int party = 0; party < kParties; ++party) {
    EXPECT_THAT([&] { large.end(party); }, fails_with(ErrorKind::refused, "(3 pages)"));
  }
  MemoryClient first(parties, random_prompt(8, 4), false);
  parties.await_sequences(1);
  MemoryClient second(parties, random_prompt(8, 2));
  wait_until([&] { return parties[0].waiting() == 1; });
  first.reads_party_one = true;
  EXPECT_EQ(second.tokens().size(), 2);
}

TEST(Scheduler, StoppingFailsRunningAndWaitingRequests) {
  MemorySchedulers parties({{{1 << 30, 1}, kAmple, kAmple}});
  MemoryClient running(parties, random_prompt(8, kEndless));
  parties.await_sequences(1);
  MemoryClient waiting(parties, random_prompt(8, kEndless));
  wait_until([&] { return parties[0].waiting() == 1; });
  parties[0].stop();
  for (int party = 0; party < kParties; ++party) {
    EXPECT_THAT([&] { running.end(party); }, fails_with(ErrorKind::unavailable, "cancelled"));
    EXPECT_THAT([&] { waiting.end(party); }, fails_with(ErrorKind::unavailable, "cancelled"));
  }
  parties.await_sequences(0);
}

}  // namespace
}  // namespace tercet::test
