#pragma once

#include <atomic>

#include "core/error.h"
#include "tools/bench/model/model_bench.h"
#include "tools/bench/model/prepared.h"
#include "tools/bench/model/trace_file.h"

namespace tercet {

/// Meters a benchmark's requests, and traces the first if the options ask for that. The first is the warm-up,
/// so no timed request pays for the trace. Thread-safe.
class Tracer {
 public:
  /// Before a trace it sends one more request, so that the traced one finds the parties warm.
  Tracer(const Cluster& cluster, const RemoteModel& model, const Workload& workload,
         const ModelBenchOptions& options, const Reporter& reporter)
      : file_(options.trace), reporter_(reporter) {
    if (!file_) return;
    reporter.notice("the trace is of a second request to warm up");
    if (workload.task == Task::generate) {
      cluster.generate(model, workload.prompts.front(), [](std::int32_t /*id*/) { return true; });
    } else {
      static_cast<void>(cluster.run(model, workload.task, workload.batch));
    }
    if (options.prepared) await_pool(cluster);
  }

  /// What `request(metering)` returns.
  template <class Request>
  auto around(const Request& request) {
    if (!file_ || traced_.exchange(true)) return request(Metering::operators);
    auto result = request(Metering::trace);
    if (result.readings.empty()) fail(ErrorKind::cheating, "a party sent no trace");
    write_trace(*file_, result.readings);
    if (std::ranges::any_of(result.readings, [](auto& party) { return party.spans.size() >= kMostSpans; }))
      reporter_.notice(concat("the trace ends early, after ", kMostSpans, " events of one party"));
    return result;
  }

 private:
  const std::optional<std::filesystem::path> file_;
  const Reporter& reporter_;
  std::atomic<bool> traced_ = false;
};

}  // namespace tercet
