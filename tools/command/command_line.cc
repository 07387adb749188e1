#include "tools/command/command_line.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "core/error.h"
#include "core/text.h"
#include "tercet/client.h"
#include "tools/command/terminal.h"

namespace tercet {
namespace {

using Take = std::function<void(const std::string&)>;

std::string flag_of(const std::string& usage) {
  return usage.substr(0, usage.find(' '));
}

std::string value_of(const std::string& usage) {
  return usage.substr(flag_of(usage).size() + (usage.starts_with('-') ? 1 : 0));
}

CLI::Option* add_value(CLI::App& app, const std::string& usage, const Take& take, const std::string& help) {
  return app.add_option_function<std::string>(flag_of(usage), take, help)->type_name(value_of(usage));
}

template <class Target, class Number>
Take take_number(const std::string& usage, Target& value, Number least, const char* wanted) {
  return [=, &value](const std::string& given) {
    Number number = 0;
    const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), number);
    if (error != std::errc() || end != given.data() + given.size() || !(number >= least)) {
      throw CLI::ValidationError(concat(flag_of(usage), " takes ", wanted, ", not \"", given, '"'));
    }
    value = number;
  };
}

/// The innermost command that the arguments got to, and the words that name it.
std::pair<const CLI::App*, std::string> reached(const CLI::App& root) {
  const CLI::App* app = &root;
  std::string words = root.get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    words += " " + app->get_name();
  }
  return {app, words};
}

[[noreturn]] void refuse_usage(const CLI::App& root, const CLI::ParseError& error) {
  const auto [app, words] = reached(root);
  const std::string commands = comma_list(app->get_subcommands({}), &CLI::App::get_name);
  std::string problem = error.what();
  if (!commands.empty()) {
    const std::vector<std::string> unknown = app->remaining();
    problem =
        concat(unknown.empty() ? "a command is needed" : concat("unknown command \"", unknown.front(), '"'),
               " (known: ", commands, ")");
  }
  fail(ErrorKind::bad_input, problem, ". See `", words, " --help`.");
}

}  // namespace

Command Command::group(const std::string& name, const std::string& help) const {
  return Command(*app_->add_subcommand(name, help)
                      ->footer("Each command's --help has its flags and an example.")
                      ->require_subcommand(1));
}

Command Command::leaf(const std::string& name, const std::string& help, const std::string& example,
                      std::function<void()> run) const {
  return Command(
      *app_->add_subcommand(name, help)->footer("Example:\n  " + example)->callback(std::move(run)));
}

void Command::flag(const std::string& name, bool& value, const std::string& help) const {
  app_->add_flag_callback(
      name, [&value] { value = true; }, help);
}

void Command::required(const std::string& usage, std::string& value, const std::string& help) const {
  const Take take = [&value](const std::string& given) { value = given; };
  add_value(*app_, usage, take, help)->required();
}

void Command::required(const std::string& usage, double& value, const std::string& help) const {
  add_value(*app_, usage, take_number(usage, value, 0.0, "a number from 0"), help)->required();
}

void Command::option(const std::string& usage, std::optional<std::string>& value,
                     const std::string& help) const {
  const Take take = [&value](const std::string& given) { value = given; };
  add_value(*app_, usage, take, help);
}

void Command::choice(const std::string& name, std::optional<std::string>& value,
                     const std::vector<std::string>& choices, const std::string& help) const {
  const std::string known = CLI::detail::join(choices, "|");
  const Take take = [=, &value](const std::string& given) {
    if (std::find(choices.begin(), choices.end(), given) == choices.end()) {
      throw CLI::ValidationError(concat(name, " takes ", known, ", not \"", given, '"'));
    }
    value = given;
  };
  add_value(*app_, concat(name, ' ', known), take, help);
}

void Command::count(const std::string& usage, std::optional<int>& value, const std::string& help) const {
  add_value(*app_, usage, take_number(usage, value, 1, "a positive whole number"), help);
}

void Command::number(const std::string& usage, std::optional<std::uint64_t>& value,
                     const std::string& help) const {
  add_value(*app_, usage, take_number(usage, value, std::uint64_t{0}, "a whole number from 0"), help);
}

void Command::number(const std::string& usage, double& value, const std::string& help) const {
  add_value(*app_, usage, take_number(usage, value, 0.0, "a number from 0, such as 0.7"), help);
}

void Command::number(const std::string& usage, std::optional<double>& value, const std::string& help) const {
  add_value(*app_, usage, take_number(usage, value, 0.0, "a number from 0, such as 0.7"), help);
}

void Command::repeated(const std::string& usage, std::vector<std::string>& values,
                       const std::string& help) const {
  app_->add_option(flag_of(usage), values, help)->type_name(value_of(usage))->allow_extra_args(false);
}

void Command::list(const std::string& usage, std::vector<std::string>& values,
                   const std::string& help) const {
  const Take take = [&values](const std::string& given) {
    values = CLI::detail::split(given, ',');
    for (std::string& value : values) CLI::detail::trim(value);
  };
  add_value(*app_, usage, take, help);
}

void Command::rest(const std::string& usage, std::vector<std::string>& values,
                   const std::string& help) const {
  // Declared in the usual way, with extra arguments allowed, the text "[a, b]" would become two texts.
  app_->add_option(usage, values, help)
      ->type_name("")
      ->allow_extra_args(false)
      ->take_all()
      ->expected(CLI::detail::expected_max_vector_size, CLI::detail::expected_max_vector_size);
}

std::string Command::name() const {
  return app_->get_name();
}

std::map<std::string, std::vector<std::string>> Command::given() const {
  std::map<std::string, std::vector<std::string>> flags;
  for (const CLI::Option* option : app_->parse_order()) {
    if (option->nonpositional()) flags.try_emplace(option->get_name(), option->results());
  }
  return flags;
}

void run_command_line(int argc, const char* const* argv, const std::function<void(Command)>& declare) {
  CLI::App app("Private transformer inference: three parties compute on shares of the weights and the input.",
               "tercet");
  app.set_version_flag("--version", "tercet " + sdk::version(), "Print the version");
  app.footer(
      "Examples:\n"
      "  tercet embed --local --model sentence-transformers/all-MiniLM-L6-v2 \"Hello, world\"\n"
      "  tercet gateway --local --model HuggingFaceTB/SmolLM2-135M-Instruct --port 8080\n"
      "Each command's --help has its flags and an example.");
  app.require_subcommand(1);
  declare(Command(app));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text, text);
    print(text.str());
  } catch (const CLI::ParseError& error) {
    refuse_usage(app, error);
  }
}

}  // namespace tercet
