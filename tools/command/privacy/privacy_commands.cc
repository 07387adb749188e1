#include <cmath>
#include <fstream>
#include <set>

#include "models/checked_json.h"
#include "privacy/accounting/accountant.h"
#include "privacy/accounting/gaussian.h"
#include "tools/command/commands.h"
#include "tools/command/privacy/audit_command.h"
#include "tools/command/privacy/profile_command.h"
#include "tools/command/terminal.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

using privacy::Mechanism;

/// With doubles, since a bound that was rounded to a float might be too small.
void print_json(const nlohmann::ordered_json& object) {
  print(object.dump() + '\n');
}

/// Six significant digits, never below the number itself.
std::string shown(double bound) {
  if (bound == 0) return "0";
  const double unit = std::pow(10, std::floor(std::log10(bound)) - 5);
  const double units = std::ceil(bound / unit);
  const std::string text = concat(units * unit);
  return std::stod(text) >= bound ? text : concat((units + 1) * unit);
}

double number_field(const nlohmann::json& object, const std::string& key,
                    std::optional<double> otherwise = std::nullopt) {
  if (!object.contains(key) && otherwise) return *otherwise;
  if (!object.contains(key) || !object.at(key).is_number())
    fail(ErrorKind::bad_input, "it needs a number \"", key, '"');
  return object.at(key).get<double>();
}

Mechanism read_mechanism(const nlohmann::json& object) {
  if (!object.is_object() || !object.contains("type") || !object.at("type").is_string()) {
    fail(ErrorKind::bad_input,
         R"(it must be an object with a "type", such as {"type": "gaussian", "sigma": 4})");
  }
  const Mechanism::Kind kind = privacy::parse_kind(object.at("type").get<std::string>());
  const std::string scale = kind == Mechanism::Kind::laplace ? "scale" : "sigma";
  // A misspelt field would otherwise take its default, and the bound would be too small.
  for (const auto& [key, value] : object.items()) {
    if (key == "type" || key == scale || key == "sensitivity" || key == "count" || key == "q") continue;
    fail(ErrorKind::bad_input, "unknown field \"", key, "\" (known: type, ", scale,
         ", sensitivity, count, q)");
  }
  const double count = number_field(object, "count", 1);
  privacy::check_between("the count", count, 1, privacy::kMostUses);
  if (count != std::floor(count)) fail(ErrorKind::bad_input, "the count must be a whole number");
  return {.kind = kind,
          .scale = number_field(object, scale),
          .sensitivity = number_field(object, "sensitivity", 1),
          .rate = kind == Mechanism::Kind::poisson_gaussian ? number_field(object, "q")
                                                            : number_field(object, "q", 1),
          .count = static_cast<std::uint64_t>(count)};
}

/// Far more than the longest list takes, and little enough to parse in bounded memory.
constexpr std::size_t kMostBytes = std::size_t{1} << 20;

std::string read_short_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMostBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (file.bad() || !file.is_open())
    fail(ErrorKind::bad_input, "--mechanisms is neither a JSON list nor a file that can be read: ", path);
  if (!file.eof())
    fail(ErrorKind::bad_input, path, " is over a mebibyte, which is too long for a list of mechanisms");
  text.resize(file.gcount());
  return text;
}

/// The last of two equal keys would win, and the uses that the first named would go uncounted.
nlohmann::json parse_with_distinct_keys(const std::string& text, const std::string& place) {
  using Event = nlohmann::json::parse_event_t;
  parse_checked_json(text, place);
  std::set<std::string> keys;
  return nlohmann::json::parse(text, [&](int /*depth*/, Event event, const nlohmann::json& key) {
    if (event == Event::object_start) keys.clear();
    if (event == Event::key && !keys.insert(key.get<std::string>()).second) {
      fail(ErrorKind::bad_input, place, " has an entry with ", key.dump(),
           " twice. Give each mechanism its own braces.");
    }
    return true;
  });
}

/// From JSON, or from the file that `given` names.
std::vector<Mechanism> read_mechanisms(const std::string& given) {
  const std::size_t start = given.find_first_not_of(" \t\r\n");
  const bool is_json = start == std::string::npos || given[start] == '[' || given[start] == '{';
  nlohmann::json list =
      parse_with_distinct_keys(is_json ? given : read_short_file(given), is_json ? "--mechanisms" : given);
  if (!list.is_array()) list = nlohmann::json::array({list});
  std::vector<Mechanism> mechanisms;
  for (const nlohmann::json& object : list) {
    try {
      mechanisms.push_back(read_mechanism(object));
    } catch (const Error& error) {
      fail(error, "mechanism ", mechanisms.size() + 1, ": ", error.what());
    }
  }
  return mechanisms;
}

struct Calibrate {
  double epsilon = 0;
  double delta = 0;
  double sensitivity = 1;
  bool json = false;

  void declare(Command command) {
    command.required("--epsilon E", epsilon, "The privacy loss allowed");
    command.required("--delta D", delta, "The chance of exceeding it, such as 1e-5");
    command.number("--sensitivity S", sensitivity,
                   "The most that one record can move the result, in Euclidean length (default: 1)");
    command.flag("--json", json, "Print a JSON object");
  }

  void run() const {
    const double sigma = privacy::calibrate_gaussian(epsilon, delta, sensitivity);
    json ? print_json({{"sigma", sigma}}) : print(concat("sigma ", shown(sigma), '\n'));
  }
};

struct Compose {
  double delta = 0;
  std::string mechanisms;
  bool json = false;

  void declare(Command command) {
    command.required("--delta D", delta, "The delta of all the uses together");
    command.required("--mechanisms JSON", mechanisms, "A list of mechanisms, or a file that holds one");
    command.flag("--json", json, "Print a JSON object");
  }

  void run() const {
    const auto [pld, rdp, rdp_whole, basic] = privacy::compose(read_mechanisms(mechanisms), delta);
    if (json) return print_json({{"pld", pld}, {"rdp", rdp}, {"rdp_int", rdp_whole}, {"basic", basic}});
    print(format_table(
        {{"accountant", "epsilon"}, {"pld", shown(pld)}, {"rdp", shown(rdp)}, {"basic", shown(basic)}}));
  }
};

}  // namespace

void add_privacy_commands(Command tercet) {
  const Command group = tercet.group("privacy", "Work out differential-privacy parameters");
  add_profile_command(group);
  group.add<Calibrate>("calibrate", "Find the least Gaussian noise that gives (epsilon, delta)",
                       "tercet privacy calibrate --epsilon 1 --delta 1e-5");
  group.add<Compose>(
      "compose", "Bound the epsilon of many uses of noise together",
      R"(tercet privacy compose --delta 1e-5 --mechanisms '[{"type": "gaussian", "sigma": 3.73, "count": 10}]')");
  add_audit_command(group);
}

}  // namespace tercet
