#include <malloc.h>
#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <deque>
#include <fstream>
#include <future>
#include <iostream>

#include "core/error.h"
#include "net/rpc/descriptor.h"
#include "party/party.h"

namespace tercet {
namespace {

struct Flags {
  std::vector<std::string> configs;
  std::string device;
  std::string listen;
  bool stop_with_stdin = false;
};

/// A dump would put shares and keys on disk. The filter covers systems that pipe dumps despite the limit.
void forbid_core_dumps() {
  const rlimit none = {0, 0};
  ensure(setrlimit(RLIMIT_CORE, &none) == 0, "cannot turn core dumps off");
  std::ofstream("/proc/self/coredump_filter") << "0";
}

/// Every round frees megabytes that the next one needs again. Handing them back to the system would cost a
/// page fault for every 4 KiB received.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_TOP_PAD, 64 << 20);
}

/// Must come before any thread starts, so that all of them leave these signals to the descriptor.
Descriptor catch_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  Descriptor descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  ensure(static_cast<bool>(descriptor), "cannot wait for signals: ", system_reason());
  return descriptor;
}

void wait_for_stop(const Descriptor& signals, bool with_stdin) {
  std::array<pollfd, 2> watched = {{{signals.get(), POLLIN}, {with_stdin ? STDIN_FILENO : -1, POLLIN}}};
  while (watched[0].revents == 0) {
    if (poll(watched.data(), watched.size(), -1) <= 0) continue;
    char ignored = 0;
    if (watched[1].revents != 0 && read(STDIN_FILENO, &ignored, 1) <= 0) return;
  }
}

std::vector<PartyConfig> load_configs(const Flags& flags) {
  if (flags.configs.size() != 1 && flags.configs.size() != kParties)
    fail(ErrorKind::bad_input, "give --config once, or three times to run all the parties in one process");
  if (flags.configs.size() > 1 && !flags.listen.empty())
    fail(ErrorKind::bad_input, "three parties cannot share the address of --listen. Leave it out.");
  std::vector<PartyConfig> configs;
  for (const std::string& file : flags.configs) {
    PartyConfig config = load_party_config(file);
    if (!flags.device.empty()) config.device = parse_device_choice(flags.device);
    if (!flags.listen.empty()) config.listen = rpc::Address::parse(flags.listen);
    for (const PartyConfig& earlier : configs) {
      if (earlier.party != config.party) continue;
      fail(ErrorKind::bad_input, file, " is a second file for party ", config.party,
           ". Give one for each party.");
    }
    configs.push_back(std::move(config));
  }
  return configs;
}

void serve(const Flags& flags) {
  forbid_core_dumps();
  keep_freed_memory();
  const Descriptor signals = catch_stop_signals();
  const std::vector<PartyConfig> configs = load_configs(flags);

  spdlog::logger logger("party", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l %v");
  const auto log = [&](const std::string& prefix, LogLevel level, const std::string& line) {
    logger.log(level == LogLevel::info ? spdlog::level::info : spdlog::level::warn,
               spdlog::string_view_t(prefix + line));
  };
  const bool together = configs.size() > 1;
  if (together)
    log("", LogLevel::warning, "all three parties run in this process, which gives no separation of trust");
  std::deque<Party> parties;
  for (const PartyConfig& config : configs)
    parties.emplace_back(config, std::bind_front(log, together ? concat("party ", config.party, ": ") : ""));
  wait_for_stop(signals, flags.stop_with_stdin);

  logger.log(spdlog::level::info, spdlog::string_view_t("stopping"));
  // A step cannot be interrupted and may take long, but its result is unwanted and the store is always whole.
  const auto stopped = std::async(std::launch::async, [&] { parties.clear(); });
  if (stopped.wait_for(std::chrono::seconds(2)) == std::future_status::timeout) std::_Exit(0);
}

}  // namespace
}  // namespace tercet

int main(int argc, char** argv) try {
  tercet::Flags flags;
  CLI::App app("One of the three servers of a Tercet cluster. Runs until SIGTERM or SIGINT.", "mpc-party");
  app.set_version_flag("--version", "mpc-party " TERCET_VERSION);
  app.add_option("--config", flags.configs,
                 "A party.toml, as `tercet cluster init` writes it. Given three times, it runs all the "
                 "parties here, with no separation of trust.")
      ->required()
      ->allow_extra_args(false);
  app.add_option("--device", flags.device, "auto, cpu or cuda, in place of the file's choice");
  app.add_option("--listen", flags.listen, "HOST:PORT to listen on, in place of the file's choice");
  app.add_flag("--stop-with-stdin", flags.stop_with_stdin, "Also stop when standard input ends");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : static_cast<int>(tercet::ErrorKind::bad_input);
  }
  tercet::serve(flags);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  const auto* known = dynamic_cast<const tercet::Error*>(&error);
  return static_cast<int>(known != nullptr ? known->kind() : tercet::ErrorKind::internal);
}
