#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "client/cluster/cluster.h"
#include "tools/bench/model/breakdown.h"

namespace tercet {

/// How far secure outputs are from the `float` engine's.
struct Agreement {
  double worst_error = 0;   ///< For a decoder, how far a chosen token's logit is below the best.
  double worst_cosine = 1;  ///< Over records.
};

struct Timing {
  std::vector<double> seconds;         ///< Of each timed request, in rising order.
  Traffic traffic;                     ///< Of one request: the median one,
  std::vector<OperatorRow> operators;  ///< as are these. Empty unless the parties metered it.

  [[nodiscard]] double median_seconds() const;
};

struct TimedRun {
  double seconds = 0;
  Traffic traffic;
  std::vector<Readings> parties;
};

Timing summarise(std::vector<TimedRun> runs);

struct Measurement : Timing {
  std::optional<Agreement> agreement;
  std::optional<Timing> per_token;  ///< Of one step of a decoder, after the prefill.
};

/// One request to time.
struct Workload {
  Task task = Task::embed;
  TokenBatch batch;
  std::vector<float> expected;  ///< The `float` engine's outputs; empty where there are no weights.

  /// A decoder has these instead. What is right for it depends on the tokens chosen so far.
  std::vector<Prompt> prompts;
  std::shared_ptr<const Model> reference;  ///< Null where there are no weights.
};

/// Random ids with no padding, for the model's head if it has one and for `embed` otherwise. Throws
/// bad_input if the model does not take that shape.
Workload draw_workload(const ModelCard& card, int records, int tokens);

/// Throws `internal` if `outputs` is too far from what `workload` expects to be a right answer.
Agreement check_outputs(const Workload& workload, std::span<const float> outputs);

/// Calls `request` once to warm up and then `repeat` times on the clock, checking each timed result. `after`
/// follows each call, off the clock, and is told the time of a timed one.
Measurement measure(const Workload& workload, int repeat, const std::function<BatchResult()>& request,
                    const std::function<void(std::optional<double> seconds)>& after = {});

}  // namespace tercet
