#include "bench/measure.h"

#include <gmock/gmock.h>

#include "tests/support/errors.h"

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

TEST(Measure, MedianOfOddAndEvenCounts) {
  EXPECT_EQ((Measurement{{1, 2, 9}}.median_seconds()), 2);
  EXPECT_EQ((Measurement{{1, 2, 4, 9}}.median_seconds()), 3);
}

}  // namespace
}  // namespace tercet
