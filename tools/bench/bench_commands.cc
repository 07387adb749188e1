#include "tools/bench/bench_commands.h"

#include <algorithm>

#include "client/cost.h"
#include "core/error.h"
#include "tools/bench/link/link_bench.h"
#include "tools/bench/link/link_json.h"
#include "tools/bench/model/breakdown_output.h"
#include "tools/bench/model/model_bench.h"
#include "tools/bench/model/trace_file.h"
#include "tools/bench/operators/kernel_command.h"
#include "tools/bench/operators/op_command.h"
#include "tools/bench/privacy/noise_bench.h"
#include "tools/bench/privacy/search_bench.h"
#include "tools/bench/privacy/utility_command.h"
#include "tools/command/json.h"
#include "tools/command/text.h"
#include "tools/command/where.h"

namespace tercet {
namespace {

constexpr int kDefaultRepeat = 3;

Json to_json(const Timing& timing) {
  return {{"seconds", timing.median_seconds()},          {"min_seconds", timing.seconds.front()},
          {"max_seconds", timing.seconds.back()},        {"bytes", timing.traffic.bytes},
          {"online_bytes", timing.traffic.online_bytes}, {"rounds", timing.traffic.rounds}};
}

std::string to_json(const ModelBenchOptions& options, const ModelBenchReport& report) {
  const Measurement& measured = report.measurement;
  const bool is_decoder = report.task == Task::generate;
  Json object = to_json(measured);
  if (measured.per_token) object["per_token"] = to_json(*measured.per_token);
  object.update(Json{{"task", task_name(report.task)},
                     {"tokens", options.tokens},
                     {"batch", options.records},
                     {"repeat", options.repeat},
                     {"drawn_weights", options.plan.has_value()},
                     {"public_weights", report.public_weights},
                     {"prepared", options.prepared},
                     {"threads", options.threads},
                     {"protocol", protocol_name(options.protocol)},
                     {"devices", report.devices},
                     {"checked", measured.agreement.has_value()}});
  if (is_decoder) object["new_tokens"] = options.new_tokens.value_or(1);
  if (measured.agreement) object["worst_error"] = measured.agreement->worst_error;
  if (measured.agreement && !is_decoder) object["cosine"] = measured.agreement->worst_cosine;
  if (report.cut) {
    object["cut"] = to_json(report.cut->request);
    object["cut"].update(Json{{"layer", options.cut_layer.value_or(0)},
                              {"extra", report.cut->extra},
                              {"clipping_seconds", report.cut->clipping_seconds},
                              {"noise_seconds", report.cut->noise_seconds},
                              {"norm_seconds", report.cut->norm_seconds}});
  }
  if (report.baseline) object["baseline"] = baseline_json(*report.baseline, measured);
  if (options.link) {
    object["link"] = link_json(*options.link);
    object["link"]["setting"] = link_name(options.link->kind());
  }
  if (report.link_bytes) object[options.link ? "busiest_link_bytes" : "loopback_bytes"] = *report.link_bytes;
  if (report.link_bytes && options.link)
    object["predicted_seconds"] = options.link->predict_seconds(measured.traffic.rounds, *report.link_bytes);
  if (report.upload_bytes) object["upload_bytes"] = *report.upload_bytes;
  for (const MemoryFigure& figure : report.memory) object[figure.field] = figure.bytes;
  object.update(breakdown_json(measured.operators));
  if (measured.per_token) object["per_token"].update(breakdown_json(measured.per_token->operators));
  return json_line(object);
}

std::string describe_check(const ModelBenchReport& report) {
  const std::optional<Agreement>& agreement = report.measurement.agreement;
  if (!agreement) return "not checked";
  if (report.task == Task::generate)
    return concat("every token within ", agreement->worst_error, " of the best logit");
  return concat("worst error ", agreement->worst_error, ", cosine ", decimal(agreement->worst_cosine, 7));
}

std::string to_table(const ModelBenchOptions& options, const ModelBenchReport& report) {
  const Measurement& measured = report.measurement;
  const std::string reply =
      report.task == Task::generate ? concat(" and ", options.new_tokens.value_or(1), " new") : "";
  std::vector<std::vector<std::string>> table = {
      {"request", concat(task_name(report.task), ", ", counted(options.records, "record"), " of ",
                         counted(options.tokens, "token"), reply, options.plan ? ", drawn weights" : "",
                         options.prepared ? ", prepared" : "")},
      {"weights", report.public_weights ? "public" : "secret"},
      {"protocol", std::string(protocol_name(options.protocol))},
      {"devices", join(report.devices, ", ") + (options.threads ? "; threads of one process" : "")},
      {"seconds",
       concat(decimal(measured.median_seconds(), 3), " (median of ", options.repeat, ", from ",
              decimal(measured.seconds.front(), 3), " to ", decimal(measured.seconds.back(), 3), ")")},
      {"bytes", byte_size(measured.traffic.bytes)},
      {"online bytes", byte_size(measured.traffic.online_bytes)},
      {"rounds", concat(measured.traffic.rounds)}};
  if (options.link)
    table.push_back(
        {"link", concat(options.link->text(), "; parties set to ", link_name(options.link->kind()))});
  if (report.link_bytes && options.link) {
    const double seconds = options.link->predict_seconds(measured.traffic.rounds, *report.link_bytes);
    table.push_back({"predicted seconds", concat(decimal(seconds, 3), " (the rounds, and ",
                                                 byte_size(*report.link_bytes), " on the busiest link)")});
  } else if (report.link_bytes) {
    table.push_back(
        {"loopback bytes", byte_size(*report.link_bytes) + " (other programs' traffic counts too)"});
  }
  if (measured.per_token) {
    sdk::Cost step = {.seconds = measured.per_token->median_seconds()};
    add_request(step, measured.per_token->traffic);
    table.push_back({"per token", describe_cost(step)});
  }
  if (report.cut) {
    const CutReport& cut = *report.cut;
    sdk::Cost cost = {.seconds = cut.request.median_seconds()};
    add_request(cost, cut.request.traffic);
    table.push_back(
        {"with the cut", concat(describe_cost(cost), "; ", decimal(100 * cut.extra, 1), "% longer")});
    table.push_back({"its parts alone", concat("clipping ", decimal(1000 * cut.clipping_seconds, 2),
                                               " ms, noise ", decimal(1000 * cut.noise_seconds, 2),
                                               " ms, norm ", decimal(1000 * cut.norm_seconds, 2), " ms")});
  }
  table.push_back(
      {"model upload", report.upload_bytes ? byte_size(*report.upload_bytes) + ", once" : "shared already"});
  for (const MemoryFigure& figure : report.memory) {
    std::vector<std::string> sizes(figure.bytes.size());
    std::transform(figure.bytes.begin(), figure.bytes.end(), sizes.begin(), byte_size);
    table.push_back({figure.title, join(sizes, ", ")});
  }
  if (report.baseline) table.push_back({"in float", describe_baseline(*report.baseline, measured)});
  table.push_back({"against float", describe_check(report)});
  return format_table(table) + breakdown_tables("operator", measured.operators) +
         (measured.per_token ? breakdown_tables("per token", measured.per_token->operators) : "");
}

struct BenchModel {
  std::optional<std::string> model;
  std::optional<std::string> plan;
  std::optional<int> tokens;
  std::optional<int> batch;
  std::optional<int> new_tokens;
  std::optional<int> repeat;
  std::optional<std::uint64_t> cut_layer;
  std::optional<std::string> link;
  std::optional<std::string> trace;
  bool prepared = false;
  bool threads = false;
  bool baseline = false;
  Where where;
  bool json = false;

  void declare(Command command) {
    command.option("--model M", model, kModelHelp);
    command.option("--plan FILE", plan, "Draw weights that fit this output of `tercet model inspect --json`");
    command.count("--tokens N", tokens, "Tokens in each record");
    command.count("--batch B", batch,
                  "Records in each request, or a decoder's requests at once (default: 1)");
    command.count("--new-tokens N", new_tokens,
                  "Tokens that a decoder generates; adds the cost of each after the first");
    command.count("--repeat N", repeat, concat("Requests to time (default: ", kDefaultRepeat, ")"));
    command.number("--cut-layer N", cut_layer,
                   "Also time requests whose state is noised after this layer's attention");
    command.option(kLinkUsage, link, kLinkHelp);
    command.option("--trace FILE", trace, "Write a trace of one request, which Perfetto opens");
    command.flag("--prepared", prepared,
                 "Have the preprocessing ready before each timed request to an encoder");
    command.flag("--threads", threads, "Run the parties as threads of one process, still over TLS");
    command.flag("--baseline", baseline,
                 "Also time the float engine on the same device, and give the multiple");
    where.declare_parties(command);
    where.declare_engine(command);
    command.flag("--json", json, "Print a JSON object");
  }

  void run() {
    if (model.has_value() == plan.has_value())
      fail(ErrorKind::bad_input, "give one of --model M and --plan FILE");
    if (!tokens) fail(ErrorKind::bad_input, "give the length of a record with --tokens N");
    const std::optional<std::string> cluster = where.one_cluster();
    if (where.faults.any()) {
      fail(ErrorKind::bad_input,
           "a benchmark does not wait out faults. Leave out --timeout, --patience and --wait-when-busy.");
    }
    if (link && cluster) {
      fail(ErrorKind::bad_input,
           "--link shapes only parties that this command starts, and those of --cluster have real links. "
           "Leave one of the two out.");
    }
    if (baseline && cluster)
      fail(ErrorKind::bad_input,
           "--baseline needs the parties' own device. Leave out --baseline or --cluster.");
    if (prepared && cut_layer) {
      fail(ErrorKind::bad_input, "noised requests cannot be prepared. Leave out --prepared or --cut-layer.");
    }
    if (trace && cut_layer)
      fail(ErrorKind::bad_input, "noised requests cannot be traced. Leave out --trace or --cut-layer.");
    if (trace) check_trace_file(*trace);
    Terminal terminal;
    where.local = where.local || !cluster;
    const WeightKind weights = where.public_weights ? WeightKind::published : WeightKind::secret;
    if (plan)
      where.public_weights = false;  // It has an effect on a cluster too, so there is nothing to warn of.
    where.check(terminal);
    const Protocol protocol = where.protocol.chosen();
    if (protocol != Protocol::masked && (prepared || cut_layer)) {
      fail(ErrorKind::bad_input, prepared ? "--prepared" : "--cut-layer",
           " is for the masked protocol alone. Leave it out, or use --protocol masked.");
    }
    if (new_tokens == 1) {
      terminal.say("note", "generating 2 tokens, because the first is part of the prefill");
      new_tokens = 2;
    }

    const ModelBenchOptions options = {
        .model = model.value_or(""),
        .plan = plan,
        .cluster = cluster,
        .device = parse_device_choice(where.device.value_or("auto")),
        .tokens = *tokens,
        .records = batch.value_or(1),
        .new_tokens = new_tokens,
        .repeat = repeat.value_or(kDefaultRepeat),
        .cut_layer =
            cut_layer ? std::optional<int>(std::min<std::uint64_t>(*cut_layer, 1 << 20)) : std::nullopt,
        .trace = trace,
        .link = link ? std::optional(LinkShape::parse(*link)) : std::nullopt,
        .prepared = prepared,
        .threads = threads,
        .protocol = protocol,
        .baseline = baseline,
        .weights = weights};
    const ModelBenchReport report = bench_model(options, Reporter(terminal.callbacks()));
    terminal.result(json ? to_json(options, report) : to_table(options, report));
  }
};

}  // namespace

void add_bench_commands(Command tercet) {
  const Command bench = tercet.group("bench", "Measure time, traffic and accuracy");
  add_kernel_command(bench);
  add_link_bench(bench);
  add_op_command(bench);
  add_noise_bench(bench);
  add_search_bench(bench);
  add_utility_command(bench);
  bench.add<BenchModel>("model", "Time one request through three parties, and check its result",
                        "tercet bench model --model google-bert/bert-base-uncased --tokens 128 --json");
}

}  // namespace tercet
