#include <gmock/gmock.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "models/graph/forward.h"
#include "protocols/clear/clear_engine.h"
#include "protocols/clear/sampler.h"
#include "runtime/encode/clear_model.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

class ClearDecoder : public testing::TestWithParam<std::string> {
 protected:
  TinyDecoder tiny = load_tiny_decoder(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Tiny, ClearDecoder,
                         testing::Values("gpt2", "llama3", "qwen2", "gpt2.gguf", "llama3.gguf", "qwen2.gguf",
                                         "qwen3", "qwen3.gguf"));

TEST_P(ClearDecoder, LogitsMatchTransformers) {
  EXPECT_THAT(all_logits(ClearModel(tiny.model, ClearEngine::floating), tiny.ids),
              Pointwise(FloatNear(2e-4), tiny.logits));
  EXPECT_THAT(all_logits(ClearModel(tiny.model, ClearEngine::fixed), tiny.ids),
              Pointwise(FloatNear(0.02), tiny.logits));
}

TEST_P(ClearDecoder, GreedyRepliesMatchTransformers) {
  for (const ClearEngine engine : {ClearEngine::floating, ClearEngine::fixed}) {
    const ClearModel model(tiny.model, engine);
    for (const GreedyReply& reply : tiny.greedy)
      EXPECT_EQ(all_tokens(model, prompt_to_continue(reply.prompt_ids, std::ssize(reply.ids))), reply.ids);
  }
}

/// Two sequences of the same text share each step. One takes `counts[0]` tokens a step, and the other
/// `counts[1]`.
std::array<std::vector<float>, 2> logits_in_steps(const TinyDecoder& tiny,
                                                  std::array<std::size_t, 2> counts) {
  const ModelCard& card = tiny.model->card;
  ThreadPool threads;
  ClearWeights<std::int64_t> weights(tiny.model->weights, {card.plan, threads});
  CleartextEngine engine(weights);
  std::array<ClearCache<std::int64_t>, 2> caches;
  std::array<Stretch, 2> stretches = {{{&caches[0]}, {&caches[1]}}};
  std::array<std::vector<float>, 2> logits;
  while (std::max(logits[0].size(), logits[1].size()) < tiny.logits.size()) {
    std::vector<std::int32_t> ids;
    std::vector<std::int32_t> positions;
    for (std::size_t i = 0; i < 2; ++i) {
      Stretch& stretch = stretches.at(i);
      stretch.first += stretch.count;
      stretch.count = std::min(counts.at(i), tiny.ids.size() - stretch.first);
      for (std::size_t slot = stretch.first; slot < stretch.first + stretch.count; ++slot) {
        ids.push_back(tiny.ids[slot]);
        positions.push_back(static_cast<std::int32_t>(slot));
      }
    }
    std::vector<std::size_t> wanted(ids.size());
    std::iota(wanted.begin(), wanted.end(), 0);
    const DecoderInputs inputs = {engine.input(ids), engine.input(positions), stretches, wanted};
    const std::optional<Value> step = decode(engine, card, inputs);
    if (!step) break;
    const std::vector<float> rows = engine.output(finish_logits(engine, *step));
    const auto middle = rows.begin() + stretches[0].count * card.config.vocabulary;
    logits[0].insert(logits[0].end(), rows.begin(), middle);
    logits[1].insert(logits[1].end(), middle, rows.end());
  }
  return logits;
}

TEST_P(ClearDecoder, CachedLogitsEqualUncachedOnesWhateverTheNeighbour) {
  const std::vector<float> uncached = all_logits(ClearModel(tiny.model, ClearEngine::fixed), tiny.ids);
  EXPECT_EQ(logits_in_steps(tiny, {1, 1})[1], uncached);
  const auto [slower, quicker] = logits_in_steps(tiny, {3, 7});
  EXPECT_EQ(quicker, uncached);
  ASSERT_FALSE(slower.empty());
  EXPECT_TRUE(std::equal(slower.begin(), slower.end(), uncached.begin()));
}

TEST_P(ClearDecoder, ALongPromptIsContinuedAsItIsScoredUntilTheContextIsFull) {
  const ModelConfig& config = tiny.model->card.config;
  const ClearModel model(tiny.model, ClearEngine::floating);
  std::vector<std::int32_t> ids(100);
  std::iota(ids.begin(), ids.end(), 0);
  const Prompt prompt = prompt_to_continue(ids, 64, {.temperature = 1.5, .top_k = 20});
  const std::vector<std::int32_t> reply = all_tokens(model, prompt);
  ASSERT_EQ(reply.size(), config.max_tokens - 100 + 1);
  ids.insert(ids.end(), reply.begin(), reply.end() - 1);
  const std::vector<float> logits = all_logits(model, ids);
  for (std::size_t i = 0; i < reply.size(); ++i) {
    const auto row = std::span(logits).subspan((99 + i) * config.vocabulary, config.vocabulary);
    EXPECT_EQ(reply[i], choose_token(row, prompt.shape.sampling, prompt.draws[i]));
  }
}

TEST(ClearDecoderRequests, EndWhenTheSinkSaysSoAndAreChecked) {
  const TinyDecoder tiny = load_tiny_decoder("qwen2");
  const ClearModel model(tiny.model, ClearEngine::floating);
  int calls = 0;
  model.generate(prompt_to_continue({1}, 10), [&](std::int32_t /*id*/) { return ++calls < 3; });
  EXPECT_EQ(calls, 3);
  model.score(prompt_to_score(std::vector(128, 1)),
              [&](std::span<const float> /*rows*/) { return ++calls < 4; });
  EXPECT_EQ(calls, 4);
  EXPECT_THAT([&] { all_logits(model, std::vector(129, 1)); },
              fails_with(ErrorKind::bad_input, "context is 128"));
  EXPECT_THAT([&] { all_logits(model, {280}); }, fails_with(ErrorKind::bad_input, "280 tokens"));
  for (const Task task : {Task::generate, Task::score})
    EXPECT_THAT([&] { check_request(tiny.model->card, task, 1, 1); },
                fails_with(ErrorKind::bad_input, "decoder"));
}

TEST(Stories, EveryGreedyLineComesOutExactly) {
  std::ifstream lines(data_folder() / "stories260K-greedy.jsonl");
  if (!lines) GTEST_SKIP() << "the public test data is not in " << data_folder();
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    const auto expected = nlohmann::json::parse(line);
    const std::vector<std::int32_t> ids = expected.at("ids");
    const auto model =
        std::make_shared<Model>(load_model(data_folder() / expected.at("model").get<std::string>()));
    prove_plan(*model);
    const Prompt prompt = prompt_to_continue(expected.at("prompt_ids"), std::ssize(ids));
    for (const ClearEngine engine : {ClearEngine::floating, ClearEngine::fixed})
      EXPECT_EQ(all_tokens(ClearModel(model, engine), prompt), ids) << line;
  }
  EXPECT_GT(count, 0);
}

TEST(ClearSampler, FrequenciesPassAChiSquaredTest) {
  const std::vector<float> logits = {0.5, -1, 2, 1.25, 0, 1.5, -0.25, 1};
  // Each case has the least logit that may be chosen, and the 99.9th percentile for its degrees of freedom.
  for (const auto& [sampling, least, limit] : {std::tuple<Sampling, float, double>{{1, 0}, -1, 24.32},
                                               {{0.6, 0}, -1, 24.32},
                                               {{2, 100}, -1, 24.32},
                                               {{0.8, 4}, 1, 16.27}}) {
    constexpr int kDraws = 20000;
    std::vector<int> counts(logits.size());
    for (const std::uint32_t draw : make_draws(7, kDraws)) ++counts.at(choose_token(logits, sampling, draw));
    double total = 0;
    for (const float logit : logits) total += logit >= least ? std::exp(logit / sampling.temperature) : 0;
    double statistic = 0;
    for (std::size_t id = 0; id < logits.size(); ++id) {
      const double expected = kDraws * std::exp(logits[id] / sampling.temperature) / total;
      if (logits[id] >= least) statistic += std::pow(counts[id] - expected, 2) / expected;
      EXPECT_EQ(counts[id] > 0, logits[id] >= least);
    }
    EXPECT_LT(statistic, limit);
  }
}

TEST(ClearSampler, CandidatesAreInTheStatedOrderAndTiesGoToTheLowerId) {
  constexpr std::uint32_t kHalf = 1 << (kDrawBits - 1);
  const std::vector<float> logits = {0, 3, 1, 3, 3};
  EXPECT_EQ(choose_token(logits, {}, kHalf), 1);
  EXPECT_EQ(choose_token(logits, {1, 0}, 0), 0);
  EXPECT_EQ(choose_token(logits, {1, 0}, 2 * kHalf - 1), 4);
  EXPECT_EQ(choose_token(logits, {1, 5}, 2 * kHalf - 1), 0);
  EXPECT_EQ(choose_token(logits, {1, 2}, kHalf - 1), 1);
  EXPECT_EQ(choose_token(logits, {1, 2}, kHalf), 3);
  EXPECT_EQ(choose_token(logits, {kLeastTemperature, 0}, 0), 1);
}

}  // namespace
}  // namespace tercet::test
