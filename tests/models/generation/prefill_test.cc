#include "runtime/generate/prefill.h"

#include <gmock/gmock.h>

#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using Claims = std::vector<Prefill::Claim>;

constexpr int kLong = 2000;

class Prefills : public testing::Test {
 protected:
  static Prefill::Claim claim(const char* client, int tokens, std::size_t filled = 0) {
    return {client, {.prompt_tokens = tokens, .new_tokens = 8}, filled};
  }

  /// The tokens that each has had after these steps.
  std::vector<std::size_t> run(Claims claims, int steps) {
    std::vector<std::size_t> tokens(claims.size());
    for (int step = 0; step < steps; ++step) {
      prefill.share(claims);
      for (std::size_t i = 0; i < claims.size(); ++i) {
        tokens[i] += claims[i].granted;
        claims[i].filled += std::exchange(claims[i].granted, 0);
      }
    }
    return tokens;
  }

  const TinyDecoder tiny = load_tiny_decoder("llama3");
  Prefill prefill{tiny.model->card.config};
};

TEST_F(Prefills, AShortPromptIsNotKeptBehindALongOneEvenOfItsOwnClient) {
  for (const char* client : {"ada", "bob"})
    EXPECT_EQ(run({claim("ada", kLong, 1900), claim(client, 16)}, 2)[1], 16);
}

TEST_F(Prefills, AClientGainsNothingByMoreRequests) {
  Claims claims = {claim("ada", kLong, 1000), claim("ada", kLong + 1, 1000), claim("ada", kLong + 2, 1000),
                   claim("bob", kLong, 1000)};
  const std::vector<std::size_t> tokens = run(claims, 30);
  EXPECT_GT(tokens[2], 0);
  EXPECT_NEAR(tokens[0] + tokens[1] + tokens[2], tokens[3], 1);
}

TEST_F(Prefills, APromptThatHoldsUpNobodyTakesWideSteps) {
  EXPECT_EQ(run({claim("ada", kLong)}, 1)[0], 128);
  EXPECT_EQ(run({claim("ada", 256, 256), claim("ada", 256)}, 1)[1], 128);
  const Prefill::Claim deep = claim("ada", kLong, 1900);
  EXPECT_LT(run({deep}, 1)[0], 60);
  EXPECT_GE(run({deep}, 1)[0], 10 * run({deep, claim("bob", 16, 16)}, 1)[0]);
}

TEST_F(Prefills, ATokenThatCostsMoreThanAStepMayStillHasItsTurn) {
  EXPECT_THAT(run({claim("ada", 1 << 20, 1 << 19), claim("bob", 1 << 20, 1 << 19)}, 4),
              testing::ElementsAre(2, 2));
}

/// The bytes that real steps send, with the short requests at the long prompt's start and near its end.
TEST_F(Prefills, ALongPromptAddsAtMostFourMegabytesToAnothersStep) {
  constexpr std::size_t kSteps = 4;
  Model model = *tiny.model;
  model.card.config.max_tokens = 2048;
  prove_plan(model);
  const SharedTrio trio(model);
  const Prompt brief = prompt_to_continue({1, 2, 3}, kSteps);
  const std::vector<Traffic> alone = run_batch(trio, {brief}).steps;

  const int tokens = full_run() ? kLong : 700;
  const int late = full_run() ? 21 : 6;
  const std::vector<Traffic> steps =
      run_batch(trio, {padded(prompt_to_continue({1}, 1), tokens), brief, {brief, late}}).steps;
  ASSERT_GE(steps.size(), late + kSteps);
  for (const int first : {0, late}) {
    for (std::size_t step = 1; step < kSteps; ++step) {
      EXPECT_GT(steps[first + step].bytes, alone[step].bytes + 1'000'000);
      EXPECT_LT(steps[first + step].bytes, alone[step].bytes + 4'000'000);
    }
  }
  for (const Traffic& step : steps) EXPECT_LT(step.bytes, 130'000'000) << "a newcomer waits for such a step";
}

}  // namespace
}  // namespace tercet::test
