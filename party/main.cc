#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <deque>
#include <future>
#include <iostream>

#include "api/config/descriptions.h"
#include "core/error.h"
#include "party/party.h"
#include "party/serve/process.h"

namespace tercet {
namespace {

struct Flags {
  std::vector<std::string> configs;
  std::string device;
  std::string listen;
  std::string monitor;
  std::string log_format;
  bool stop_with_stdin = false;
};

std::vector<PartyConfig> load_configs(const Flags& flags) {
  if (flags.configs.size() != 1 && flags.configs.size() != kParties)
    fail(ErrorKind::bad_input, "give --config once, or three times to run all the parties in one process");
  if (flags.configs.size() > 1 && !(flags.listen.empty() && flags.monitor.empty())) {
    fail(ErrorKind::bad_input, "three parties cannot share the address of ",
         flags.listen.empty() ? "--monitor" : "--listen", ". Leave it out.");
  }
  std::vector<PartyConfig> configs;
  for (const std::string& file : flags.configs) {
    PartyConfig config = load_party_config(file);
    if (!flags.device.empty()) config.device = parse_device_choice(flags.device);
    if (!flags.listen.empty()) config.listen = rpc::Address::parse(flags.listen);
    if (!flags.monitor.empty()) config.monitor = rpc::Address::parse(flags.monitor);
    if (!flags.log_format.empty()) config.log_format = parse_log_format(flags.log_format);
    for (const PartyConfig& earlier : configs) {
      config.log_format = earlier.log_format;  // They share one log.
      if (earlier.party != config.party) continue;
      fail(ErrorKind::bad_input, file, " is a second file for party ", config.party,
           ". Give one for each party.");
    }
    configs.push_back(std::move(config));
  }
  return configs;
}

/// Writes to standard error, with `prefix` before each line of text.
Log make_sink(const std::shared_ptr<spdlog::logger>& logger, LogFormat format, const std::string& prefix) {
  return [logger, start = format == LogFormat::text ? prefix : ""](LogLevel level, const std::string& line) {
    logger->log(level == LogLevel::info ? spdlog::level::info : spdlog::level::warn,
                spdlog::string_view_t(start + line));
  };
}

/// Returns once the calls in progress have ended, or `time` has passed, or a stop is asked for again.
void drain(std::deque<Party>& parties, std::chrono::seconds time, StopRequests& requests,
           const EventLog& log) {
  int calls = 0;
  for (Party& party : parties) calls += party.drain();
  if (calls > 0)
    log.write(
        {.message = concat("draining for up to ", time.count(), " s, with calls in progress: ", calls)});
  const auto deadline = std::chrono::steady_clock::now() + time;
  while (!std::ranges::all_of(parties, &Party::is_quiet)) {
    if (std::chrono::steady_clock::now() >= deadline)
      return log.write(
          {.level = LogLevel::warning, .message = "drain_seconds have passed, and calls are cut off"});
    if (requests.wait(std::chrono::milliseconds(20))) return;
  }
  // A call's last bytes leave after its handler has returned.
  requests.wait(std::chrono::milliseconds(200));
}

int exit_code(const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  return static_cast<int>(known != nullptr ? known->kind() : ErrorKind::internal);
}

int serve(const Flags& flags) {
  set_up_process();
  StopRequests requests(flags.stop_with_stdin);
  const std::vector<PartyConfig> configs = load_configs(flags);
  const bool together = configs.size() > 1;
  const LogFormat format = configs[0].log_format;

  const auto logger =
      std::make_shared<spdlog::logger>("party", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_pattern(format == LogFormat::text ? "%Y-%m-%dT%H:%M:%S.%e%z %l %v" : "%v");
  const EventLog log(format, together ? std::nullopt : std::optional(configs[0].party),
                     make_sink(logger, format, ""));
  if (together) {
    log.write({.level = LogLevel::warning,
               .message = "all three parties run in this process, which gives no separation of trust"});
  }
  std::deque<Party> parties;
  try {
    for (const PartyConfig& config : configs)
      parties.emplace_back(config,
                           make_sink(logger, format, together ? concat("party ", config.party, ": ") : ""));
  } catch (const std::exception& error) {
    if (format == LogFormat::text) throw;
    log.write({"fatal", LogLevel::warning, error.what()});
    return exit_code(error);
  }

  if (requests.wait() == StopRequests::Kind::signal)
    drain(parties, std::ranges::max(configs, {}, &PartyConfig::drain_time).drain_time, requests, log);
  log.write({.message = "stopping"});
  // A step cannot be interrupted and may take long, but its result is unwanted and the store is always whole.
  const auto stopped = std::async(std::launch::async, [&] { parties.clear(); });
  if (stopped.wait_for(std::chrono::seconds(2)) == std::future_status::timeout) std::_Exit(0);
  return 0;
}

}  // namespace
}  // namespace tercet

int main(int argc, char** argv) try {
  tercet::Flags flags;
  CLI::App app(
      "One of the three servers of a Tercet cluster. On SIGTERM or SIGINT it finishes its calls and stops. A "
      "second signal stops it at once.",
      "mpc-party");
  app.set_version_flag("--version", "mpc-party " TERCET_VERSION);
  app.add_option("--config", flags.configs,
                 "A party.toml, as `tercet cluster init` writes it. Given three times, it runs all the "
                 "parties here, with no separation of trust.")
      ->required()
      ->allow_extra_args(false);
  app.add_option("--device", flags.device, "auto, cpu or cuda, in place of the file's choice");
  app.add_option("--listen", flags.listen, "HOST:PORT to listen on, in place of the file's choice");
  app.add_option("--monitor", flags.monitor,
                 "HOST:PORT for /metrics, /healthz and /readyz, in place of the file's choice");
  app.add_option("--log-format", flags.log_format, "text or json, in place of the file's choice");
  app.add_flag("--stop-with-stdin", flags.stop_with_stdin, "Also stop, at once, when standard input ends");
  app.add_flag_callback(
      "--settings",
      [] {
        std::cout << tercet::describe_party_settings() << tercet::describe_transport_settings()
                  << tercet::describe_client_settings();
        throw CLI::Success();
      },
      "List every key of party.toml and client.toml, and exit");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : static_cast<int>(tercet::ErrorKind::bad_input);
  }
  return tercet::serve(flags);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return tercet::exit_code(error);
}
