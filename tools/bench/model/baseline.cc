#include "tools/bench/model/baseline.h"

#include "core/error.h"
#include "runtime/encode/clear_model.h"
#include "tools/bench/model/generation.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

// A GPU takes milliseconds, and some of them to raise its clock.
constexpr int kCpuRepeat = 3;
constexpr int kGpuRepeat = 51;

double multiple(const Timing& baseline, const Timing& secure) {
  return secure.median_seconds() / baseline.median_seconds();
}

Json to_json(const Timing& baseline, const Timing& secure) {
  return {{"seconds", baseline.median_seconds()},
          {"min_seconds", baseline.seconds.front()},
          {"max_seconds", baseline.seconds.back()},
          {"multiple", multiple(baseline, secure)}};
}

std::string describe(const Timing& baseline, const Timing& secure) {
  return concat(decimal(1000 * baseline.median_seconds(), 2), " ms, so the parties take ",
                decimal(multiple(baseline, secure), 1), " times as long");
}

}  // namespace

Baseline measure_baseline(const std::shared_ptr<const Model>& model, const Workload& workload,
                          DeviceChoice device, const Reporter& reporter) {
  const ClearModel clear(model, ClearEngine::floating, device);
  if (!clear.notice().empty()) reporter.notice(clear.notice());
  const int repeat = clear.device() == "cpu" ? kCpuRepeat : kGpuRepeat;
  reporter.notice(concat("timing ", repeat, " requests in float"));
  const auto run = [&] { return BatchResult{.outputs = clear.run(workload.task, workload.batch)}; };
  const auto generate = [&](const Prompt& prompt, const TokenSink& sink) {
    clear.generate(prompt, sink);
    return SequenceCost();
  };
  return {workload.task == Task::generate ? measure_generation(workload, repeat, generate)
                                          : measure(workload, repeat, run),
          clear.device()};
}

Json baseline_json(const Baseline& baseline, const Measurement& secure) {
  Json object = to_json(baseline, secure);
  object["device"] = baseline.device;
  object["repeat"] = baseline.seconds.size();
  if (baseline.agreement) object["worst_error"] = baseline.agreement->worst_error;
  if (baseline.per_token && secure.per_token)
    object["per_token"] = to_json(*baseline.per_token, *secure.per_token);
  return object;
}

std::string describe_baseline(const Baseline& baseline, const Measurement& secure) {
  const bool has_steps = baseline.per_token && secure.per_token;
  return concat("on ", baseline.device, ": ", describe(baseline, secure),
                has_steps ? "; per token " + describe(*baseline.per_token, *secure.per_token) : "");
}

}  // namespace tercet
