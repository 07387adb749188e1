#include "tools/bench/operators/op_command.h"

#include "core/error.h"
#include "tools/bench/link/link_json.h"
#include "tools/bench/model/breakdown_output.h"
#include "tools/bench/operators/op_bench.h"
#include "tools/command/terminal.h"
#include "tools/command/text.h"
#include "tools/command/where.h"

namespace tercet {
namespace {

constexpr int kDefaultRepeat = 3;
constexpr int kMostRepeat = 10000;

struct Size {
  const char* usage;
  const char* help;
  int OpShape::*field;
  std::optional<int> given;
};

struct BenchOp {
  std::vector<std::string> names;
  std::array<Size, 7> sizes = {{{"--batch B", "Records, or a choice's rows of logits", &OpShape::records},
                                {"--tokens N", "Tokens in each record", &OpShape::tokens},
                                {"--width N", "Values in each token's state", &OpShape::width},
                                {"--hidden-width N", "Values in the MLP", &OpShape::hidden_width},
                                {"--heads N", "Heads of attention", &OpShape::heads},
                                {"--vocabulary N", "Tokens to look up or choose among", &OpShape::vocabulary},
                                {"--top-k K", "Candidates of top-k", &OpShape::top_k}}};
  std::optional<int> repeat;
  std::optional<std::string> device_choice;
  std::optional<std::string> link;
  ProtocolFlags protocol;
  bool json = false;

  void declare(Command command) {
    command.rest("OPERATION", names, concat("Any of ", join(op_names(), ", "), " (default: all)"));
    for (Size& size : sizes)
      command.count(size.usage, size.given, concat(size.help, " (default: ", OpShape{}.*size.field, ")"));
    command.count("--repeat N", repeat, concat("Calls to time (default: ", kDefaultRepeat, ")"));
    command.choice("--device", device_choice, {"auto", "cpu", "cuda"}, "What computes (default: auto)");
    protocol.declare(command);
    command.option(kLinkUsage, link, kLinkHelp);
    command.flag("--json", json, "Print a JSON object for each operation");
  }

  void run() const {
    if (repeat > kMostRepeat) fail(ErrorKind::bad_input, "--repeat is at most ", kMostRepeat);
    OpBenchOptions options = {.repeat = repeat.value_or(kDefaultRepeat)};
    for (const Size& size : sizes) options.shape.*size.field = size.given.value_or(options.shape.*size.field);
    options.protocol = protocol.chosen();
    if (link) options.link = LinkShape::parse(*link);
    const std::unique_ptr<Device> device = open_device(parse_device_choice(device_choice.value_or("auto")));

    std::vector<OperatorRow> rows;
    bench_ops(names.empty() ? op_names() : names, options, *device, [&](const OpReport& report) {
      rows.push_back(report.row);
      rows.back().name += " " + report.shape;
      if (!json) return;
      Json object = row_json(report.row);
      object.update(Json{{"shape", report.shape},
                         {"min_seconds", report.timing.seconds.front()},
                         {"max_seconds", report.timing.seconds.back()},
                         {"repeat", options.repeat},
                         {"protocol", protocol_name(options.protocol)},
                         {"device", device->name()}});
      if (options.link) object["link"] = link_json(*options.link);
      print(json_line(object));
    });
    if (json) return;
    print(concat(operator_table("operation", rows), "Medians of ", options.repeat, " under ",
                 protocol_name(options.protocol), " on ", device->name(),
                 options.link ? " over " + options.link->text() : "",
                 ", with random weights and the parties as threads. Each result was checked.\n"));
  }
};

}  // namespace

void add_op_command(Command bench) {
  bench.add<BenchOp>("op", "Time single operations, such as a norm or attention, among three parties",
                     "tercet bench op attention gelu --tokens 512");
}

}  // namespace tercet
