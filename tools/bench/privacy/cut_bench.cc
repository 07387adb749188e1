#include "tools/bench/privacy/cut_bench.h"

#include <algorithm>
#include <barrier>

#include "client/cost.h"
#include "net/three_parties.h"
#include "privacy/masked/curator.h"

namespace tercet {
namespace {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return Timing{std::move(values)}.median_seconds();
}

void time_parts(const privacy::ReleasePlan& plan, std::size_t records, const CutOptions& options,
                CutReport& report) {
  const std::unique_ptr<Device> device = open_device(options.device);
  std::array<std::vector<double>, 3> seconds;
  std::barrier all_done(kParties);
  run_three_parties([&](Peers& peers) {
    const std::unique_ptr<Device> queue = device->fork();
    const PairKeys keys = agree_on_keys(peers, {});
    masked::Session session(peers, masked::Places(*queue), keys);
    privacy::MaskedCurator curator(session, keys, plan);
    // The work does not depend on the values.
    const masked::Operand rows = {queue->zeros(records * plan.outputs()), masked::kFullRing,
                                  plan.source().format.fraction};
    const auto timed = [&](std::size_t part, const auto& step) {
      const Stopwatch stopwatch;
      auto result = step();
      queue->wait();
      all_done.arrive_and_wait();
      if (peers.self() == 0) seconds.at(part).push_back(stopwatch.seconds());
      return result;
    };
    try {
      for (int run = 0; run <= options.repeat; ++run) {
        const masked::Terms checked = timed(0, [&] { return curator.checked_state(rows); });
        const masked::Masked noised = timed(1, [&] { return curator.noised_state(checked); });
        timed(2, [&] { return curator.normed_state(noised); });
      }
    } catch (...) {
      all_done.arrive_and_drop();
      throw;
    }
  });
  for (std::vector<double>& part : seconds) part.erase(part.begin());  // The warm-up.
  report.clipping_seconds = median(seconds[0]);
  report.noise_seconds = median(seconds[1]);
  report.norm_seconds = median(seconds[2]);
}

}  // namespace

CutReport measure_cut(const Cluster& cluster, const RemoteModel& model, const Workload& workload,
                      const CutOptions& options, Measurement& plain) {
  const privacy::Query query = {
      .statistic = privacy::Statistic::state, .promise = {1, 1e-5}, .layer = options.layer};
  const privacy::ReleasePlan plan = plan_release(model.card, workload.task, workload.batch.tokens, query);
  CutReport report;
  std::vector<double> extras;
  const auto noised_request = [&](std::optional<double> plain_seconds) {
    const Stopwatch stopwatch;
    report.request.traffic = cluster.run_noised(model, workload.task, workload.batch, query).traffic;
    if (!plain_seconds) return;
    report.request.seconds.push_back(stopwatch.seconds());
    extras.push_back(report.request.seconds.back() / *plain_seconds - 1);
  };
  plain = measure(
      workload, options.repeat, [&] { return cluster.run(model, workload.task, workload.batch); },
      noised_request);
  std::sort(report.request.seconds.begin(), report.request.seconds.end());
  report.extra = median(extras);
  time_parts(plan, workload.batch.records, options, report);
  return report;
}

}  // namespace tercet
