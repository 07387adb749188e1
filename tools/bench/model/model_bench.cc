#include "tools/bench/model/model_bench.h"

#include <array>

#include "client/checkpoint.h"
#include "client/parties.h"
#include "core/digest.h"
#include "core/disk.h"
#include "core/error.h"
#include "core/secret.h"
#include "core/small_file.h"
#include "runtime/encode/clear_model.h"
#include "tools/bench/link/link_meter.h"
#include "tools/bench/link/shaper.h"
#include "tools/bench/model/generation.h"
#include "tools/bench/model/prepared.h"
#include "tools/bench/model/tracer.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kWeightSeed = 1;

/// A model and a request whose right answer is known.
struct Subject {
  std::shared_ptr<const Model> model;
  Workload workload;
};

ModelCard read_plan(const fs::path& file) {
  const std::string json = read_small_file(file, /*mebibytes=*/64);
  try {
    return card_from_json(json);
  } catch (const Error& error) {
    fail(error, file.string(), ": ", error.what(), ". Write one with `tercet model inspect M --json`.");
  }
}

Workload draw(const ModelCard& card, const ModelBenchOptions& options) {
  if (card.decoder && options.prepared) {
    fail(ErrorKind::bad_input, "this model is a decoder, and only an encoder's requests can be prepared. ",
         "Leave --prepared out.");
  }
  if (card.decoder && options.baseline && options.records > 1) {
    fail(ErrorKind::bad_input,
         "the float engine does not batch a decoder's requests, so it would be an unfair ",
         "baseline. Leave out --baseline or --batch.");
  }
  if (!card.decoder && !options.new_tokens) return draw_workload(card, options.records, options.tokens);
  return draw_prompts(card, options.records, options.tokens, options.new_tokens.value_or(1));
}

Subject load_subject(const ModelBenchOptions& options, const Reporter& reporter) {
  const fs::path folder = options.plan ? fs::path() : find_checkpoint(options.model, reporter);
  ModelCard card = options.plan ? read_plan(*options.plan) : read_card(folder);
  // The check needs logits, and drawn weights are nobody's to withhold.
  if (card.decoder) card.tasks = {Task::generate, Task::score};
  Workload workload = draw(card, options);
  auto model =
      std::make_shared<const Model>(options.plan ? draw_model(card, kWeightSeed, options.weights)
                                                 : load_with_plan(folder, reporter, options.weights));
  if (card.decoder) {
    workload.reference = model;
  } else {
    workload.expected = ClearModel(model, ClearEngine::floating).run(workload.task, workload.batch);
  }
  return {std::move(model), std::move(workload)};
}

LinkCounters link_counters(const ModelBenchOptions& options, const Shaper* shaper) {
  if (shaper != nullptr) return [shaper] { return shaper->carried(); };
  return options.cluster ? LinkCounters() : loopback_counter;
}

ModelBenchReport time_requests(const Cluster& cluster, const RemoteModel& model, const Workload& workload,
                               const ModelBenchOptions& options, const Reporter& reporter,
                               Shaper* shaper = nullptr) {
  if (shaper != nullptr) shaper->start_shaping();
  const int repeat = options.repeat;
  ModelBenchReport report = {.task = workload.task, .public_weights = model.card.plan.has_public_weights()};
  for (const PartyStatus& party : cluster.status()) report.devices.push_back(party.device);
  reporter.notice(concat("sending one request to warm up, then timing ", repeat));
  if (options.cut_layer) {
    report.cut = measure_cut(cluster, model, workload, {*options.cut_layer, repeat, options.device},
                             report.measurement);
    return report;
  }
  Tracer tracer(cluster, model, workload, options, reporter);
  LinkMeter meter(link_counters(options, shaper), std::max<std::size_t>(workload.prompts.size(), 1));
  const auto run = [&](Metering metering) {
    return cluster.run(model, workload.task, workload.batch, metering);
  };
  const auto generate = [&](const Prompt& prompt, const TokenSink& sink) {
    const auto call = [&](Metering metering) {
      SequenceCost cost = cluster.generate(model, prompt, sink, metering);
      if (cost.total.bytes == 0) {
        fail(ErrorKind::refused,
             "another client shared the batch, so the parties withheld its traffic. Measure with an admin's "
             "file.");
      }
      return cost;
    };
    return meter.around([&] { return tracer.around(call); });
  };
  const auto request = [&] { return meter.around([&] { return tracer.around(run); }); };
  if (workload.task == Task::generate) {
    report.measurement = measure_generation(workload, repeat, generate);
  } else {
    report.measurement = options.prepared ? measure_prepared(cluster, workload, repeat, request)
                                          : measure_unprepared(workload, repeat, request);
  }
  report.link_bytes = meter.busiest();
  return report;
}

/// Shares the subject under a name of its own, and removes it afterwards.
ModelBenchReport share_and_time(Cluster& cluster, Subject subject, const ModelBenchOptions& options,
                                const Reporter& reporter, Shaper* shaper = nullptr) {
  std::optional<Baseline> baseline;
  if (options.baseline)
    baseline = measure_baseline(subject.model, subject.workload, options.device, reporter);
  std::array<std::byte, 6> suffix{};
  random_bytes(suffix);
  const std::string name = "bench-" + to_hex(suffix);
  const std::uint64_t upload_bytes =
      upload_model(cluster, name, *subject.model, reporter, {options.protocol});
  subject.model.reset();

  ModelBenchReport report;
  try {
    std::optional<MemoryWatch> watch;
    if (!options.cluster) watch.emplace(cluster);
    report = time_requests(cluster, cluster.open_model(name, options.protocol), subject.workload, options,
                           reporter, shaper);
    if (watch) report.memory = watch->read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) cluster.remove_model(name);
    throw;
  }
  report.upload_bytes = upload_bytes;
  report.baseline = std::move(baseline);
  cluster.remove_model(name);
  return report;
}

}  // namespace

ModelBenchReport bench_model(const ModelBenchOptions& options, const Reporter& reporter) {
  if (!options.cluster) {
    Subject subject = load_subject(options, reporter);
    const ScratchFolder folder(fs::temp_directory_path(), "tercet-bench-",
                               ". Set TMPDIR to a folder with room.");
    std::unique_ptr<Shaper> shaper;
    Wiring wiring;
    if (options.link) {
      shaper = std::make_unique<Shaper>(*options.link);
      wiring = {options.link->kind(), std::bind_front(&Shaper::detour, shaper.get())};
    }
    if (options.prepared) wiring.prepared_mib = local_pool_mib();
    wiring.threads = options.threads;
    Parties parties(fs::path(folder.path()) / "cluster", options.device, wiring);
    return share_and_time(parties.cluster(reporter), std::move(subject), options, reporter, shaper.get());
  }
  if (options.threads) {
    fail(ErrorKind::bad_input,
         "--threads is for parties that this command starts, and those of --cluster run already. ",
         "Leave one of the two out.");
  }
  Cluster cluster(*options.cluster);
  if (options.plan) return share_and_time(cluster, load_subject(options, reporter), options, reporter);

  const RemoteModel model = cluster.open_model(options.model, options.protocol);
  const Workload workload = draw(model.card, options);
  reporter.notice(
      "a cluster's client has no weights, so the results are not checked against the float engine");
  return time_requests(cluster, model, workload, options, reporter);
}

}  // namespace tercet
