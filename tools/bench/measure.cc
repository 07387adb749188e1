#include "tools/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "client/cost.h"
#include "core/error.h"

namespace tercet {
namespace {

// Logits may be off by this much, or by this share of the largest one if that is above 1. An embedding has
// no natural scale, so it is judged by its largest value and by its direction.
constexpr double kTolerance = 0.05;
constexpr double kLeastEmbeddingCosine = 0.999;

double cosine(std::span<const float> left, std::span<const float> right) {
  double product = 0;
  double left_square = 0;
  double right_square = 0;
  for (std::size_t index = 0; index < left.size(); ++index) {
    product += double{left[index]} * right[index];
    left_square += double{left[index]} * left[index];
    right_square += double{right[index]} * right[index];
  }
  return product == 0 ? 0 : product / std::sqrt(left_square * right_square);
}

}  // namespace

double Timing::median_seconds() const {
  return (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
}

Timing summarise(std::vector<TimedRun> runs) {
  std::ranges::sort(runs, {}, &TimedRun::seconds);
  TimedRun& middle = runs.at((runs.size() - 1) / 2);
  Timing timing = {std::vector<double>(runs.size()), middle.traffic};
  std::ranges::transform(runs, timing.seconds.begin(), &TimedRun::seconds);
  average_times(middle.parties, runs[runs.size() / 2].parties);
  timing.operators = break_down(timing.median_seconds(), middle.traffic, middle.parties);
  return timing;
}

Workload draw_workload(const ModelCard& card, int records, int tokens) {
  const auto head =
      std::find_if(card.tasks.begin(), card.tasks.end(), [](Task task) { return task != Task::embed; });
  const Task task = head == card.tasks.end() ? Task::embed : *head;
  check_request(card, task, records, tokens);

  TokenBatch batch = {.records = records, .tokens = tokens};
  batch.lengths.assign(records, tokens);
  batch.type_ids.assign(static_cast<std::size_t>(records) * tokens, 0);
  batch.ids.resize(batch.type_ids.size());
  std::minstd_rand generator;  // The same ids on every run; they are no secret.
  for (std::int32_t& id : batch.ids) id = static_cast<std::int32_t>(generator() % card.config.vocabulary);
  return {task, std::move(batch)};
}

Agreement check_outputs(const Workload& workload, std::span<const float> outputs) {
  const std::span<const float> expected = workload.expected;
  ensure(outputs.size() == expected.size(), "the parties gave ", outputs.size(), " numbers, not ",
         expected.size());
  const bool is_embedding = workload.task == Task::embed;

  Agreement agreement;
  double scale = is_embedding ? 0 : 1;
  for (std::size_t index = 0; index < expected.size(); ++index) {
    const double error = std::abs(double{outputs[index]} - expected[index]);
    ensure(std::isfinite(error), "the parties or the float engine gave a value that is not a number");
    agreement.worst_error = std::max(agreement.worst_error, error);
    scale = std::max<double>(scale, std::abs(expected[index]));
  }
  const std::size_t size = expected.size() / workload.batch.records;
  for (std::size_t start = 0; start < expected.size(); start += size) {
    agreement.worst_cosine =
        std::min(agreement.worst_cosine, cosine(outputs.subspan(start, size), expected.subspan(start, size)));
  }
  ensure(agreement.worst_error <= kTolerance * scale &&
             (!is_embedding || agreement.worst_cosine >= kLeastEmbeddingCosine),
         "the parties' result differs from the float engine's (worst error ", agreement.worst_error,
         ", cosine ", agreement.worst_cosine, "), so its time is not reported");
  return agreement;
}

Measurement measure(const Workload& workload, int repeat, const std::function<BatchResult()>& request,
                    const std::function<void(std::optional<double>)>& after) {
  request();
  if (after) after(std::nullopt);
  std::vector<TimedRun> runs;
  std::optional<Agreement> agreement;
  for (int run = 0; run < repeat; ++run) {
    const Stopwatch stopwatch;
    const BatchResult result = request();
    runs.push_back({stopwatch.seconds(), result.traffic, result.readings});
    if (after) after(runs.back().seconds);
    if (workload.expected.empty()) continue;

    const Agreement now = check_outputs(workload, result.outputs);
    const Agreement before = agreement.value_or(now);
    agreement = {std::max(before.worst_error, now.worst_error),
                 std::min(before.worst_cosine, now.worst_cosine)};
  }
  return {summarise(std::move(runs)), agreement};
}

}  // namespace tercet
