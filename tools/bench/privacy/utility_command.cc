#include "tools/bench/privacy/utility_command.h"

#include <charconv>
#include <cmath>
#include <numeric>

#include "client/checkpoint.h"
#include "client/checks.h"
#include "client/local/local_name.h"
#include "core/error.h"
#include "tools/bench/privacy/utility.h"
#include "tools/bench/privacy/utility_scores.h"
#include "tools/command/jobs/job.h"
#include "tools/command/jobs/source.h"
#include "tools/command/json.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr int kDefaultRepeat = 5;
constexpr int kMostRepeat = 1000;
constexpr const char* kDefaultQuery = "The acting is wonderful.";

struct Spread {
  double mean = 0;
  double deviation = 0;  ///< Of one repeat.
};

Spread spread_of(const std::vector<double>& samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  const double distance = euclidean_distance(samples, std::vector(samples.size(), mean));
  return {mean, count > 1 ? distance / std::sqrt(count - 1) : 0};
}

std::string to_json(const std::vector<UtilityRow>& rows, const UtilityOptions& options) {
  std::string lines;
  for (const UtilityRow& row : rows) {
    for (std::size_t column = 0; column < row.samples.size(); ++column) {
      const auto [mean, deviation] = spread_of(row.samples[column]);
      lines += json_line({{"release", row.release},
                          {"noise", row.noise},
                          {"clipping", row.clipping},
                          {"measure", row.measure},
                          {"epsilon", options.epsilons[column]},
                          {"mean", mean},
                          {"std", deviation},
                          {"repeat", row.samples[column].size()},
                          {"records", options.released.records.size()}});
    }
  }
  return lines;
}

std::string to_table(const std::vector<UtilityRow>& rows, const UtilityOptions& options) {
  std::vector<std::vector<std::string>> table = {{"release", "noise", "clipping", "measure"}};
  for (const double epsilon : options.epsilons) table[0].push_back(concat("epsilon ", epsilon));
  for (const UtilityRow& row : rows) {
    table.push_back({row.release, row.noise, row.clipping, row.measure});
    const int decimals = row.measure == "cosine" || row.measure == "error" ? 3 : 1;
    for (const std::vector<double>& samples : row.samples) {
      const auto [mean, deviation] = spread_of(samples);
      table.back().push_back(decimal(mean, decimals) +
                             (samples.size() > 1 ? " +- " + decimal(deviation, decimals) : ""));
    }
  }
  return format_table(table);
}

double parse_epsilon(const std::string& text) {
  double epsilon = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), epsilon);
  if (error != std::errc() || end != text.data() + text.size())
    fail(ErrorKind::bad_input, "--epsilon takes numbers separated by commas, such as 1,3,8");
  return epsilon;
}

/// Each record's second text is its label, by name or by number.
std::vector<std::size_t> read_labels(const std::vector<sdk::Record>& records, const ModelCard& card) {
  std::vector<std::size_t> labels;
  for (const sdk::Record& record : records) {
    std::size_t label = 0;
    while (label < card.labels.size() && record.pair != card.labels[label]) ++label;
    for (std::size_t number = 0; label == card.labels.size() && number < label; ++number) {
      if (record.pair == concat(number)) label = number;
    }
    if (label == card.labels.size()) {
      fail(ErrorKind::bad_input, record_name(records, labels.size()), ": the label is none of ",
           join(card.labels, ", "), ", nor a number from 0 to ", label - 1);
    }
    labels.push_back(label);
  }
  return labels;
}

struct BenchUtility {
  std::string model;
  Source source;
  std::optional<std::string> other;
  std::optional<std::string> query;
  std::vector<std::string> epsilons;
  double delta = 1e-5;
  double clip = 1;
  std::optional<int> repeat;
  std::optional<std::string> device;
  bool json = false;
  Terminal terminal;
  Job job{terminal};

  void declare(Command command) {
    command.required("--model M", model, "An encoder: a Hugging Face id or a folder");
    source.declare_records(command);
    command.option("--label-column NAME", source.pair_column,
                   "The column of true labels (default: the model's own labels count as true)");
    command.option("--other FILE", other,
                   "Public text of another kind, one record a line, to profile as well");
    command.option("--query TEXT", query, concat("For attention (default: ", kDefaultQuery, ")"));
    command.list("--epsilon LIST", epsilons, "The epsilons to measure (default: 0.5,1,3,8)");
    command.number("--delta D", delta, "Of each release (default: 1e-5)");
    command.number("--clip C", clip, "The uniform clip, which needs no profile (default: 1)");
    command.count("--repeat N", repeat, concat("Releases for each figure (default: ", kDefaultRepeat, ")"));
    command.choice("--device", device, {"auto", "cpu", "cuda"},
                   "Where the model and the releases run (default: auto)");
    command.flag("--json", json, "Print a JSON object for each figure");
    job.declare(command);
  }

  [[nodiscard]] UtilityOptions checked_options() const {
    UtilityOptions options = {.delta = delta, .repeat = repeat.value_or(kDefaultRepeat), .clip = clip};
    for (const std::string& text : epsilons) options.epsilons.push_back(parse_epsilon(text));
    if (epsilons.empty()) options.epsilons = {0.5, 1, 3, 8};
    for (const double epsilon : options.epsilons) privacy::check_promise({epsilon, delta});
    if (!(clip > 0)) fail(ErrorKind::bad_input, "--clip must be a positive number");
    if (options.repeat > kMostRepeat) fail(ErrorKind::bad_input, "--repeat must be at most ", kMostRepeat);
    return options;
  }

  void run() {
    UtilityOptions options = checked_options();
    job.settle(source, json);
    const Reporter reporter(terminal.callbacks());
    // The first record, the third and so on are profiled, and the others released.
    std::array<std::vector<sdk::Record>, 2> halves;
    const NumberedRecords input = source.read_records(terminal);
    const std::vector<sdk::Record>& all = input.records;
    if (all.size() < 4)
      fail(ErrorKind::bad_input, "give at least 4 records: half to profile, and half to release");
    for (std::size_t i = 0; i < all.size(); ++i) halves.at(i % 2).push_back(all[i]);
    std::vector<sdk::Record> others;
    if (other) others = Source{.input = other, .format = "text"}.read_records(terminal).records;

    const std::filesystem::path path = find_checkpoint(model, reporter);
    const ModelCard card = read_card(path);
    if (card.decoder) fail(ErrorKind::bad_input, "this model is a decoder, and noise needs an encoder");
    job.begin_one(input, [&] { return std::vector{checkpoint_digest(path)}; });
    const bool classifies = card.offers(Task::classify);
    if (classifies && source.pair_column) options.labels = read_labels(halves[1], card);
    const DeviceChoice choice = parse_device_choice(device.value_or("auto"));
    const std::unique_ptr<Device> opened = open_device(choice);
    const Model loaded = load_with_plan(path, reporter);
    const FloatModel floats(loaded, choice);
    if (!floats.notice().empty()) reporter.notice(floats.notice());

    const auto add_profile = [&](const char* name, const std::vector<sdk::Record>& text) {
      options.profiles.push_back(fit_profile(name, card, observe(floats, text, reporter), kDefaultQuantile));
    };
    add_profile("profiled", halves[0]);
    if (other) add_profile("other profile", others);
    options.released = observe(floats, halves[1], reporter);
    if (!classifies) {
      options.query = observe(floats, std::vector{sdk::Record(query.value_or(kDefaultQuery))}, reporter);
    } else if (!source.pair_column) {
      for (const double label : largest_in_rows(options.released.logits, card.labels.size()))
        options.labels.push_back(static_cast<std::size_t>(label));
    }
    const std::vector<UtilityRow> rows = measure_utility(floats, options, *opened, reporter);
    job.write_one(job.is_json() ? to_json(rows, options) : to_table(rows, options));
  }
};

}  // namespace

void add_utility_command(Command bench) {
  bench.add<BenchUtility>(
      "utility", "Measure what each kind of noise costs in accuracy, on public text",
      "tercet bench utility --model sentence-transformers/all-MiniLM-L6-v2 --input public.txt");
}

}  // namespace tercet
