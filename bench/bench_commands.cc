#include "bench/bench_commands.h"

#include "bench/model_bench.h"
#include "client/command/json.h"
#include "client/command/text.h"
#include "client/command/where.h"
#include "core/error.h"

namespace tercet {
namespace {

constexpr int kDefaultRepeat = 3;

std::string to_json(const ModelBenchOptions& options, const ModelBenchReport& report) {
  const Measurement& measured = report.measurement;
  Json object = {{"seconds", measured.median_seconds()},
                 {"min_seconds", measured.seconds.front()},
                 {"max_seconds", measured.seconds.back()},
                 {"bytes", measured.traffic.bytes},
                 {"online_bytes", measured.traffic.online_bytes},
                 {"rounds", measured.traffic.rounds},
                 {"task", task_name(report.task)},
                 {"tokens", options.tokens},
                 {"batch", options.records},
                 {"repeat", options.repeat},
                 {"drawn_weights", options.plan.has_value()},
                 {"devices", report.devices},
                 {"checked", measured.agreement.has_value()}};
  if (measured.agreement) {
    object["worst_error"] = measured.agreement->worst_error;
    object["cosine"] = measured.agreement->worst_cosine;
  }
  if (report.upload_bytes) object["upload_bytes"] = *report.upload_bytes;
  return json_line(object);
}

std::string to_table(const ModelBenchOptions& options, const ModelBenchReport& report) {
  const Measurement& measured = report.measurement;
  return format_table(
      {{"request", concat(task_name(report.task), ", ", counted(options.records, "record"), " of ",
                          counted(options.tokens, "token"), options.plan ? ", drawn weights" : "")},
       {"devices", join(report.devices, ", ")},
       {"seconds",
        concat(decimal(measured.median_seconds(), 3), " (median of ", options.repeat, ", from ",
               decimal(measured.seconds.front(), 3), " to ", decimal(measured.seconds.back(), 3), ")")},
       {"bytes", byte_size(measured.traffic.bytes)},
       {"online bytes", byte_size(measured.traffic.online_bytes)},
       {"rounds", concat(measured.traffic.rounds)},
       {"model upload", report.upload_bytes ? byte_size(*report.upload_bytes) + ", once" : "shared already"},
       {"against float", measured.agreement
                             ? concat("worst error ", measured.agreement->worst_error, ", cosine ",
                                      decimal(measured.agreement->worst_cosine, 7))
                             : "not checked"}});
}

struct BenchModel {
  std::optional<std::string> model;
  std::optional<std::string> plan;
  std::optional<int> tokens;
  std::optional<int> batch;
  std::optional<int> repeat;
  Where where;
  bool json = false;

  void declare(Command command) {
    command.option("--model M", model,
                   "A Hugging Face id or a folder; with --cluster, a shared model's name");
    command.option("--plan FILE", plan, "Draw weights that fit this output of `tercet model inspect --json`");
    command.count("--tokens N", tokens, "Tokens in each record");
    command.count("--batch B", batch, "Records in each request (default: 1)");
    command.count("--repeat N", repeat, concat("Requests to time (default: ", kDefaultRepeat, ")"));
    where.declare_parties(command);
    where.declare_engine(command);
    command.flag("--json", json, "Print a JSON object");
  }

  void run() {
    if (model.has_value() == plan.has_value())
      fail(ErrorKind::bad_input, "give one of --model M and --plan FILE");
    if (!tokens) fail(ErrorKind::bad_input, "give the length of a record with --tokens N");
    Terminal terminal;
    where.local = where.local || !where.cluster;
    where.check(terminal);

    const ModelBenchOptions options = {.model = model.value_or(""),
                                       .plan = plan,
                                       .cluster = where.cluster,
                                       .device = parse_device_choice(where.device.value_or("auto")),
                                       .tokens = *tokens,
                                       .records = batch.value_or(1),
                                       .repeat = repeat.value_or(kDefaultRepeat)};
    const ModelBenchReport report = bench_model(options, Reporter(terminal.callbacks()));
    terminal.result(json ? to_json(options, report) : to_table(options, report));
  }
};

}  // namespace

void add_bench_commands(Command tercet) {
  tercet.group("bench", "Measure time and traffic")
      .add<BenchModel>("model", "Time one request through three parties, and check its result",
                       "tercet bench model --model google-bert/bert-base-uncased --tokens 128 --json");
}

}  // namespace tercet
