#include "runtime/generate/shared_decoder.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "core/fixed_point.h"
#include "models/graph/usual_graph.h"
#include "runtime/encode/clear_model.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

/// Tokens whose logits are closer than this may change places.
constexpr float kNearTie = 0.06F;

/// Rounding is random, so under fresh keys each logit's error is normal, with a mean and a deviation of its
/// own. Over 4,000 scorings by gpt2 and 240 to 800 by each other decoder, no mean was past 0.012 and no
/// deviation past 0.0064. The bound on one logit is 7 deviations or more from its mean, which chance passes
/// about once in 10^12. The root mean square, at most 0.0020 with a deviation of 0.00015, catches a small
/// error in many logits.
void expect_logits(const std::vector<float>& found, const std::vector<float>& expected) {
  ASSERT_THAT(found, Pointwise(FloatNear(0.05F), expected));
  double squares = 0;
  for (std::size_t i = 0; i < found.size(); ++i) squares += std::pow(found[i] - expected[i], 2);
  EXPECT_LT(std::sqrt(squares / found.size()), 0.0032);
}

/// Each token must be, but for a near-tie, the one that the float engine takes after those before it.
void expect_greedy(const TinyDecoder& tiny, std::vector<std::int32_t> text,
                   const std::vector<std::int32_t>& reply) {
  const std::size_t vocabulary = tiny.model->card.config.vocabulary;
  const std::size_t first = text.size() - 1;
  text.insert(text.end(), reply.begin(), reply.end() - 1);
  const std::vector<float> logits = all_logits(ClearModel(tiny.model, ClearEngine::floating), text);
  for (std::size_t i = 0; i < reply.size(); ++i) {
    const float* row = &logits[(first + i) * vocabulary];
    ASSERT_GE(row[reply[i]], *std::max_element(row, row + vocabulary) - kNearTie) << "token " << i;
  }
}

class EachDecoder : public testing::TestWithParam<std::string> {
 protected:
  TinyDecoder tiny = load_tiny_decoder(GetParam());
  SharedTrio trio{*tiny.model};
};

INSTANTIATE_TEST_SUITE_P(Masked, EachDecoder,
                         testing::Values("gpt2", "llama3", "qwen2", "llama3.gguf", "qwen3", "qwen3.gguf"));

TEST_P(EachDecoder, GivesTheLogitsOfTransformersInOneStepOrFromTheCache) {
  // A step takes 128 tokens of prompts, so the later copies are cut in two at different places.
  const std::vector<Scheduled> copies(128 / tiny.ids.size() * 2 + 2, prompt_to_score(tiny.ids));
  const BatchRun run = run_batch(trio, copies);
  EXPECT_GE(run.steps.size(), 3);
  for (const std::vector<float>& logits : run.logits) expect_logits(logits, tiny.logits);
}

TEST_P(EachDecoder, GeneratesAsTransformersDoesWhateverThePaddingAndTheNeighbours) {
  std::vector<Scheduled> requests = {prompt_to_score(tiny.ids),
                                     prompt_to_continue(tiny.ids, 9, {1, 0}),
                                     {prompt_to_continue(tiny.ids, 5, {1, 7}), 2}};
  std::vector<const GreedyReply*> expected;
  for (const GreedyReply& reply : tiny.greedy) {
    const Prompt prompt = prompt_to_continue(reply.prompt_ids, static_cast<int>(reply.ids.size()));
    for (const int tokens : {prompt.shape.prompt_tokens, tiny.model->card.config.max_tokens}) {
      requests.emplace_back(padded(prompt, tokens), static_cast<int>(expected.size()));
      expected.push_back(&reply);
    }
  }
  const BatchRun run = run_batch(trio, requests);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::vector<std::int32_t>& tokens = run.tokens[3 + i];
    ASSERT_EQ(tokens.size(), expected[i]->ids.size());
    for (std::size_t step = 0; step < tokens.size() && expected[i]->margins[step] > kNearTie; ++step) {
      ASSERT_EQ(tokens[step], expected[i]->ids[step]) << "request " << i << ", step " << step;
    }
    expect_greedy(tiny, expected[i]->prompt_ids, tokens);
  }
}

TEST(SharedDecoder, ASeedGivesTheClearEnginesSampleAndAnotherSeedAnother) {
  const TinyDecoder tiny = load_tiny_decoder("llama3");
  const ClearModel clear(tiny.model, ClearEngine::floating);
  for (const Sampling sampling : {Sampling{0.8, 0}, {1.5, 4}}) {
    std::vector<Scheduled> requests;
    std::vector<std::vector<std::int32_t>> expected;
    for (int seed = 0; seed < 24; ++seed) {
      const Prompt prompt = prompt_to_continue({tiny.ids[0], tiny.ids[1]}, 3, sampling, seed);
      requests.emplace_back(prompt);
      expected.push_back(all_tokens(clear, prompt));
    }
    const BatchRun run = run_batch(SharedTrio(*tiny.model), requests);
    // A draw that falls within the logits' error of a boundary may go either way.
    int same = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) same += run.tokens[i] == expected[i] ? 1 : 0;
    EXPECT_GE(same, 18);
    EXPECT_GE(std::set(run.tokens.begin(), run.tokens.end()).size(), 8);
  }
}

TEST(SharedDecoder, SixteenSequencesTakeNoMoreRoundsAStepThanTheSlowestAlone) {
  const TinyDecoder tiny = load_tiny_decoder("gpt2");
  const SharedTrio trio(*tiny.model);
  const std::vector<std::int32_t> ids(tiny.ids.begin(), tiny.ids.begin() + 8);
  const auto rounds = [&](const std::vector<Scheduled>& requests) {
    std::vector<std::uint32_t> each;
    for (const Traffic& step : run_batch(trio, requests).steps) each.push_back(step.rounds);
    return each;
  };
  const Scheduled greedy = prompt_to_continue(ids, 3);
  EXPECT_EQ(rounds(std::vector(16, greedy)), rounds({greedy}));

  std::vector<Scheduled> mixed(13, greedy);
  for (const Sampling sampling : {Sampling{1, 0}, {0.5, 0}, {1, 5}})
    mixed.emplace_back(prompt_to_continue(ids, 3, sampling));
  EXPECT_THAT(rounds(mixed), Pointwise(testing::Le(), rounds({mixed.back()})));
}

TEST(SharedDecoder, SequencesTakeTurnsWhenTheirSamplingWouldSendOverAGibibyte) {
  if (!full_run()) GTEST_SKIP() << "sends gigabytes; run with --full";
  ModelCard card = load_tiny_decoder("llama3").model->card;
  card.config.vocabulary = 4 * kMostTopK;
  card.graph = usual_graph(card);
  const Prompt prompt = prompt_to_continue({1}, 2, {1, kMostTopK});
  const BatchRun run = run_batch(SharedTrio(draw_model(card, 1)), std::vector<Scheduled>(20, prompt));
  EXPECT_GT(run.steps.size(), 2);
  for (const Traffic& step : run.steps) EXPECT_LT(step.bytes, 1'200'000'000);
  EXPECT_THAT(run.tokens, testing::Each(testing::SizeIs(2)));
}

TEST(SharedDecoder, RecycledPagesCarryNothingOver) {
  const TinyDecoder tiny = load_tiny_decoder("qwen2");
  const Prompt prompt = prompt_to_score(tiny.ids);
  const Prompt other = prompt_to_score({tiny.ids.rbegin(), tiny.ids.rend()});
  const SharedTrio trio(*tiny.model);
  const std::size_t pages = pages_for(prompt.shape);
  expect_logits(run_batch(trio, {other, {prompt, 1}}, pages).logits[1], tiny.logits);
  EXPECT_THAT(
      [&] {
        run_batch(trio, {other, prompt}, pages);
      },
      fails_with(ErrorKind::internal, "does not fit the cache"));
}

TEST(SharedDecoder, AnyWordsFromAClientEqualSomeValidPrompt) {
  const TinyDecoder tiny = load_tiny_decoder("gpt2");
  const int vocabulary = tiny.model->card.config.vocabulary;
  std::mt19937_64 random(1);
  std::vector<Scheduled> requests(6, prompt_to_continue(std::vector<std::int32_t>(12), 3));
  std::vector<std::vector<std::int32_t>> valid(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    std::vector<Word> words(requests[i].shares[0].words());
    std::generate(words.begin(), words.end(), std::ref(random));
    for (int slot = 12 - std::min(12, static_cast<int>((words[12] - 1) % 16) + 1); slot < 12; ++slot) {
      valid[i].push_back(static_cast<int>(low_bits(words[slot], index_bits(vocabulary)) % vocabulary));
    }
    const auto shares = share_replicated(words);
    for (int party = 0; party < kParties; ++party) requests[i].shares.at(party).share = shares.at(party);
  }
  const BatchRun run = run_batch(SharedTrio(*tiny.model), requests);
  for (std::size_t i = 0; i < requests.size(); ++i) expect_greedy(tiny, valid[i], run.tokens[i]);
}

TEST(SharedModel, ConfirmsOnlyOneRequestWithWholeConsistentShares) {
  const TinyDecoder tiny = load_tiny_decoder("gpt2");
  const SharedTrio trio(*tiny.model);
  const Prompt prompt = prompt_to_continue(tiny.ids, 3, {1, 5});
  const auto confirm_with = [&](const std::function<void(PromptShare&)>& change) {
    return [&, change] {
      auto shares = share_prompt(prompt);
      change(shares[1]);
      run_three_parties(
          [&](Peers& peers) { trio.party(peers.self()).confirm(peers, "test", shares.at(peers.self())); });
    };
  };
  confirm_with([](PromptShare&) {})();
  EXPECT_THAT(confirm_with([](PromptShare& share) { ++share.share[0].words.back(); }),
              fails_with(ErrorKind::cheating, "input"));
  EXPECT_THAT(confirm_with([](PromptShare& share) { share.shape.sampling.temperature += 1e-12; }),
              fails_with(ErrorKind::cheating, "request"));
  EXPECT_THAT(confirm_with([](PromptShare& share) { share.share[0].words.pop_back(); }),
              fails_with(ErrorKind::bad_input, "share"));
}

}  // namespace
}  // namespace tercet::test
