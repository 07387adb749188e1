#include "tools/bench/measure.h"

#include <gmock/gmock.h>

#include <atomic>

#include "runtime/encode/clear_model.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"
#include "tools/bench/model/generation.h"

namespace tercet {
namespace {

const auto kWrong = test::fails_with(ErrorKind::internal, "differs from the float engine's");

TEST(Measure, WarmsUpOnceAndKeepsTheWorstError) {
  const Workload workload = {Task::classify, {.records = 1}, {3, 4}};
  const std::vector<float> answers = {100, 4, 4.03125F, 4};  // The warm-up is not checked.
  std::size_t calls = 0;
  const Measurement measured = measure(workload, 3, [&] {
    return BatchResult{{3, answers.at(calls++)}, {9, 5, 2}};
  });
  EXPECT_EQ(calls, 4);
  EXPECT_EQ(measured.seconds.size(), 3);
  EXPECT_EQ(measured.traffic.bytes, 9);
  EXPECT_EQ(measured.agreement.value_or(Agreement{}).worst_error, 0.03125);
}

TEST(Measure, AWrongResultFails) {
  const Workload logits = {Task::classify, {.records = 1}, {3, 4}};
  EXPECT_THAT([&] { measure(logits, 1, [] { return BatchResult{{3, 4.5}}; }); }, kWrong);

  // The second record is off by little, but points the wrong way.
  const Workload embeddings = {Task::embed, {.records = 2}, {1, 0, 0.01F, 0}};
  EXPECT_THAT([&] { check_outputs(embeddings, std::vector<float>{1, 0, 0, 0.01F}); }, kWrong);
}

TEST(Measure, PerTokenLeavesOutThePrefillAndAWrongTokenFails) {
  const auto model =
      std::make_shared<const Model>(load_model(test::source_folder() / "tests/data/tiny/gpt2"));
  Workload workload = draw_prompts(model->card, 2, 7, 5);
  workload.reference = model;
  const ClearModel clear(model, ClearEngine::floating);
  std::atomic<int> calls = 0;
  const Measurement measured =
      measure_generation(workload, 3, [&](const Prompt& prompt, const TokenSink& sink) {
        ++calls;
        clear.generate(prompt, sink);
        return SequenceCost{.total = {1400, 620, 58}, .first = {1000, 500, 50}};
      });
  EXPECT_EQ(calls, 8);
  EXPECT_EQ(measured.traffic.bytes, 1400);
  EXPECT_LT(measured.agreement.value_or(Agreement{1}).worst_error, 1e-4);
  const Traffic step = measured.per_token.value_or(Timing{}).traffic;
  EXPECT_THAT(step, testing::FieldsAre(100, 30, 2));

  const GenerateCall last_is_wrong = [&](const Prompt& prompt, const TokenSink& sink) {
    int to_come = prompt.shape.new_tokens;
    clear.generate(prompt, [&](std::int32_t id) { return sink(--to_come == 0 ? id ^ 1 : id); });
    return SequenceCost{};
  };
  EXPECT_THAT([&] { measure_generation(workload, 1, last_is_wrong); }, kWrong);
}

TEST(Measure, MedianOfOddAndEvenCounts) {
  EXPECT_EQ((Timing{{1, 2, 9}}.median_seconds()), 2);
  EXPECT_EQ((Timing{{1, 2, 4, 9}}.median_seconds()), 3);
}

}  // namespace
}  // namespace tercet
