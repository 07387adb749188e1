#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace tercet {

/// Declares a command's flags. It is the part of CLI11 that Tercet uses, so that one file alone has to
/// compile that library. The variables must outlive the parse.
///
/// `usage` is a flag and the name of its value, such as "--model M", or the name of a positional argument.
class Command {
 public:
  explicit Command(CLI::App& app) : app_(&app) {}

  /// A command that only holds others.
  [[nodiscard]] Command group(const std::string& name, const std::string& help) const;

  /// A command whose flags are the fields of an `Arguments`, which declare() binds and run() reads.
  template <class Arguments>
  void add(const std::string& name, const std::string& help, const std::string& example) const {
    const auto arguments = std::make_shared<Arguments>();
    arguments->declare(leaf(name, help, example, [arguments] { arguments->run(); }));
  }

  void flag(const std::string& name, bool& value, const std::string& help) const;
  void required(const std::string& usage, std::string& value, const std::string& help) const;
  void required(const std::string& usage, double& value, const std::string& help) const;
  void option(const std::string& usage, std::optional<std::string>& value, const std::string& help) const;
  void choice(const std::string& name, std::optional<std::string>& value,
              const std::vector<std::string>& choices, const std::string& help) const;
  void count(const std::string& usage, std::optional<int>& value, const std::string& help) const;

  /// A whole number from 0, and a decimal number from 0.
  void number(const std::string& usage, std::optional<std::uint64_t>& value, const std::string& help) const;
  void number(const std::string& usage, double& value, const std::string& help) const;
  void number(const std::string& usage, std::optional<double>& value, const std::string& help) const;

  /// A flag that may be given several times.
  void repeated(const std::string& usage, std::vector<std::string>& values, const std::string& help) const;

  /// Values separated by commas.
  void list(const std::string& usage, std::vector<std::string>& values, const std::string& help) const;

  /// All the positional arguments.
  void rest(const std::string& usage, std::vector<std::string>& values, const std::string& help) const;

  [[nodiscard]] std::string name() const;

  /// After the parse: each flag that was given, with its values.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> given() const;

 private:
  Command leaf(const std::string& name, const std::string& help, const std::string& example,
               std::function<void()> run) const;

  CLI::App* app_;
};

/// Runs the command that the arguments name, of those that `declare` adds. Throws bad_input for bad usage.
void run_command_line(int argc, const char* const* argv, const std::function<void(Command)>& declare);

}  // namespace tercet
