#include "tools/command/privacy/profile_command.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "client/checkpoint.h"
#include "core/error.h"
#include "tools/command/jobs/source.h"
#include "tools/command/json.h"
#include "tools/command/privacy/profile_plot.h"
#include "tools/command/privacy/profile_text.h"
#include "tools/command/text.h"
#include "tools/command/where.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;
using Table = std::vector<std::vector<std::string>>;

/// With fewer records, the centre and the clips are rough.
constexpr std::size_t kFewRecords = 100;

[[noreturn]] void cannot_write(const fs::path& file, int error) {
  fail(ErrorKind::bad_input, "cannot write \"", file.string(),
       "\": ", std::generic_category().message(error));
}

/// Before the model runs, which can take minutes.
void check_writable(const fs::path& file) {
  std::error_code ignored;
  if (file.empty()) cannot_write(file, ENOENT);
  if (fs::is_directory(file, ignored)) cannot_write(file, EISDIR);
  const fs::path nearest = fs::exists(file, ignored) ? file : fs::absolute(file).parent_path() / ".";
  if (access(nearest.c_str(), W_OK) != 0) cannot_write(file, errno);
}

bool are_one_file(const std::optional<std::string>& a, const std::optional<std::string>& b) {
  if (!a || !b) return false;
  std::error_code ignored;
  return fs::equivalent(*a, *b, ignored) ||
         fs::path(*a).lexically_normal() == fs::path(*b).lexically_normal();
}

void write_file(const fs::path& path, const std::string& content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) cannot_write(path, errno);
}

/// Three significant digits, with no exponent.
std::string shown(double value) {
  return decimal(value,
                 value > 0 ? std::clamp(2 - static_cast<int>(std::floor(std::log10(value))), 0, 6) : 0);
}

std::string heads_table(const std::vector<HeadNorms>& heads) {
  Table table = {{"", ""}, {"layer", "head"}};
  for (const std::string_view part : kHeadParts) {
    table[0].insert(table[0].end(), {"", std::string(part), "", ""});
    table[1].insert(table[1].end(), {"", "median", "99%", "max"});
  }
  for (const HeadNorms& head : heads) {
    table.push_back({concat(head.layer), concat(head.head)});
    for (const auto& [median, high, most] : head.parts)
      table.back().insert(table.back().end(), {"", shown(median), shown(high), shown(most)});
  }
  return format_table(table);
}

/// What a structure does by default with a profile.
struct Default {
  std::string result;
  std::string noise;
  std::size_t values = 0;  ///< That get noise.
  std::vector<double> clips;
};

std::vector<Default> defaults_of(const Profile& profile) {
  using privacy::Structure;
  std::vector<Default> all;
  for (const auto& [result, vector] :
       {std::pair("logits", profile.logits), {"embedding", profile.embedding}}) {
    if (!vector) continue;
    for (const auto& [structure, values] : {std::pair(Structure::gaussian, vector->width),
                                            {Structure::low_rank, vector->rank},
                                            {Structure::sparse, vector->kept},
                                            {Structure::attention_aware, vector->width},
                                            {Structure::block, vector->width}}) {
      all.push_back({result, std::string(privacy::structure_name(structure)), values,
                     privacy::make_clipping({.structure = structure}, vector->width, &*vector).clips});
    }
  }
  return all;
}

std::string defaults_table(const std::vector<Default>& defaults) {
  if (defaults.empty()) return "";
  Table table = {{"result", "noise", "values", "clip"}};
  for (const auto& [result, noise, values, clips] : defaults) {
    const auto [least, most] = std::ranges::minmax(clips);
    const std::string blocks = concat(shown(least), " to ", shown(most), " in ", clips.size(), " blocks");
    table.push_back({result, noise, concat(values), clips.size() == 1 ? shown(most) : blocks});
  }
  return '\n' + format_table(table);
}

std::string to_json(const Profile& profile, std::size_t tokens, const std::vector<HeadNorms>& heads) {
  Json object = {{"model", profile.model},       {"records", profile.records}, {"tokens", tokens},
                 {"quantile", profile.quantile}, {"heads", Json::array()},     {"noise", Json::array()}};
  for (const HeadNorms& head : heads) {
    Json entry = {{"layer", head.layer}, {"head", head.head}};
    for (std::size_t part = 0; part < kHeadParts.size(); ++part) {
      const auto& [median, high, most] = head.parts.at(part);
      entry[std::string(kHeadParts.at(part))] = {{"median", median}, {"p99", high}, {"max", most}};
    }
    object["heads"].push_back(std::move(entry));
  }
  for (const auto& [result, noise, values, clips] : defaults_of(profile))
    object["noise"].push_back({{"result", result}, {"noise", noise}, {"values", values}, {"clips", clips}});
  return json_line(object);
}

struct ProfileCommand {
  std::string model;
  Source source;
  std::optional<std::string> output;
  std::optional<std::string> plot;
  double quantile = kDefaultQuantile;
  std::optional<std::string> device;
  bool json = false;

  void declare(Command command) {
    command.required("--model M", model,
                     "A Hugging Face id, a folder or a .gguf file. It runs here, in cleartext");
    source.declare_records(command);
    command.option("--output FILE", output, "Write the profile that --profile reads");
    command.option("--plot FILE", plot, "Draw the table as an SVG picture");
    command.number(
        "--quantile Q", quantile,
        concat("The part of the records that each clip leaves whole (default: ", kDefaultQuantile, ")"));
    command.choice("--device", device, {"auto", "cpu", "cuda"}, "What the model runs on (default: auto)");
    command.flag("--json", json, "Print a JSON object");
  }

  void check() const {
    if (!(quantile > 0 && quantile <= 1))
      fail(ErrorKind::bad_input, "--quantile must be above 0 and at most 1");
    if (output) check_writable(*output);
    if (plot) check_writable(*plot);
    if (are_one_file(output, source.input) || are_one_file(plot, source.input) || are_one_file(output, plot))
      fail(ErrorKind::bad_input, "--input, --output and --plot must be different files");
    if (plot && fs::path(*plot).has_extension() && !plot->ends_with(".svg") && !plot->ends_with(".SVG"))
      fail(ErrorKind::bad_input, "--plot draws SVG. Give a name that ends in .svg.");
  }

  void run() const {
    check();
    Terminal terminal;
    const Reporter reporter(terminal.callbacks());
    const std::vector<sdk::Record> records = source.read_records(terminal).records;
    const Model loaded = load_model(find_checkpoint(model, reporter));
    if (output && loaded.card.decoder) {
      fail(ErrorKind::bad_input,
           "noise is for encoders, so a decoder has no profile to write. Leave out --output to see its "
           "table.");
    }
    terminal.say("note",
                 "profile only public text: what this prints and writes has no noise, and reveals it");
    if (output && records.size() < kFewRecords)
      terminal.say("warning", concat("a profile of ", counted(records.size(), "record"),
                                     " is rough. Give some hundreds."));

    explain_float_device(device, terminal);
    const FloatModel floats(loaded, parse_device_choice(device.value_or("auto")));
    if (!floats.notice().empty()) reporter.notice(floats.notice());
    const Observations seen = observe(floats, records, reporter);
    // One text has a table, though nothing can be fitted to it.
    const Profile profile = output || records.size() > 1
                                ? fit_profile(model, loaded.card, seen, quantile)
                                : Profile{.model = model, .records = 1, .quantile = quantile};
    std::size_t tokens = 0;
    for (const auto& record : seen.records) tokens += record.size();
    const std::string title =
        concat(model, ": ", counted(records.size(), "record"), ", ", counted(tokens, "token"));
    if (output) write_file(*output, profile_to_json(profile));
    if (plot) write_file(*plot, plot_norms(seen.heads, title));
    terminal.result(json ? to_json(profile, tokens, seen.heads)
                         : concat(printable(title), "\n\n", heads_table(seen.heads),
                                  defaults_table(defaults_of(profile))));
    terminal.say("note",
                 "an observed maximum is no bound: other text can exceed it. Only clipping keeps a promise.");
  }
};

}  // namespace

void add_profile_command(Command privacy) {
  privacy.add<ProfileCommand>(
      "profile", "Measure a model's heads on public text, and choose clips for its noise",
      "tercet privacy profile --model sentence-transformers/all-MiniLM-L6-v2 --input public.txt --output "
      "profile.json --plot heads.svg");
}

}  // namespace tercet
