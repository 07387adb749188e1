#include "client/cluster/local_cluster.h"

#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <thread>

#include "client/cluster/cluster.h"
#include "client/cluster/layout.h"
#include "client/cluster/party_process.h"
#include "core/disk.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::uintmax_t kLongestLog = 4 << 20;
constexpr auto kStartPatience = 2min;  // A GPU driver can be slow to wake.

const char* device_flag(DeviceChoice device) {
  return device == DeviceChoice::cpu ? "cpu" : device == DeviceChoice::cuda ? "cuda" : "auto";
}

/// A party's process, which can be started again with the same keys, port and data.
class LocalParty {
 public:
  LocalParty(std::vector<std::string> arguments, fs::path log)
      : arguments_(std::move(arguments)), log_(std::move(log)) {
    start();
  }

  [[nodiscard]] PartyProcess& process() { return *process_; }

  /// One that keeps ending is started less and less often.
  void restart_if_ended() try {
    const Clock::time_point now = Clock::now();
    if (!process_->exit_code() || now < started_ + pause_) return;
    pause_ = now > started_ + 2 * kLongestPause ? kShortestPause : std::min(2 * pause_, kLongestPause);
    start();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is tried again after the pause.
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kShortestPause = 250ms;
  static constexpr std::chrono::milliseconds kLongestPause = 10s;

  void start() {
    started_ = Clock::now();
    std::error_code error;
    if (fs::file_size(log_, error) > kLongestLog && !error) fs::rename(log_, log_.string() + ".old", error);
    process_ = std::make_unique<PartyProcess>(arguments_, log_);
  }

  std::vector<std::string> arguments_;
  fs::path log_;
  std::unique_ptr<PartyProcess> process_;
  Clock::time_point started_;
  std::chrono::milliseconds pause_ = kShortestPause;
};

}  // namespace

struct LocalCluster::State {
  State(const fs::path& folder, DeviceChoice device, const Wiring& wiring)
      : run(folder, "run-"), config(run.path() / "admin.toml") {
    write_cluster(run.path(), rpc::free_loopback_addresses(), Layout::parent_data, wiring);
    const int together = wiring.threads ? kParties : 1;
    for (int first = 0; first < kParties; first += together) {
      std::vector<std::string> arguments = {"--device", device_flag(device)};
      for (int party = first; party < first + together; ++party)
        arguments.insert(arguments.end(), {"--config", run.path() / concat("party", party) / "party.toml"});
      parties.emplace_back(arguments, folder / concat("party", first, ".log"));
    }
  }

  ~State() {
    supervisor = {};
    for (LocalParty& party : parties) party.process().release();
  }

  void supervise(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any never;
    while (!never.wait_for(lock, stop, 100ms, [&] { return stop.stop_requested(); }))
      std::ranges::for_each(parties, &LocalParty::restart_if_ended);
  }

  void await_ready() {
    const Cluster cluster(config);
    const auto deadline = std::chrono::steady_clock::now() + kStartPatience;
    int refusals = 0;
    for (auto pause = 20ms;; pause = std::min(pause + 5ms, 100ms)) {
      std::this_thread::sleep_for(pause);
      for (std::size_t party = 0; party < parties.size(); ++party) {
        if (!parties.at(party).process().exit_code()) continue;
        const Error failure = parties.at(party).process().failure();
        fail(failure, "local party ", party, " could not start: ", failure.what());
      }
      std::array<PartyStatus, kParties> statuses;
      try {
        statuses = cluster.status();
      } catch (const Error& error) {
        // A relay hangs up until its party listens, which can look like that party refusing a certificate.
        if (error.kind() != ErrorKind::refused || ++refusals > kParties) throw;
        continue;
      }
      const auto* late =
          std::find_if(statuses.begin(), statuses.end(), [](auto& each) { return !each.ready; });
      if (late == statuses.end()) return;
      if (std::chrono::steady_clock::now() > deadline) {
        fail(ErrorKind::unavailable, late->problem, " See the logs in ", run.path().parent_path().string());
      }
    }
  }

  /// The keys and configuration of one run. They are new each time, so they never expire, and the parties of
  /// two commands that run at once cannot take each other for their own.
  ScratchFolder run;
  fs::path config;
  std::vector<LocalParty> parties;
  std::jthread supervisor;
};

LocalCluster::LocalCluster(const fs::path& folder, DeviceChoice device, const Wiring& wiring) {
  // Another program may take a port between its choice here and its use there, which a party calls bad input.
  for (int attempts_left = 3;; --attempts_left) {
    try {
      state_ = std::make_unique<State>(fs::absolute(folder), device, wiring);
      state_->await_ready();
      state_->supervisor =
          std::jthread([state = state_.get()](const std::stop_token& stop) { state->supervise(stop); });
      return;
    } catch (const Error& error) {
      if (attempts_left == 0 || error.kind() != ErrorKind::bad_input) throw;
      state_.reset();
    }
  }
}

LocalCluster::~LocalCluster() = default;

const fs::path& LocalCluster::config() const {
  return state_->config;
}

fs::path tercet_home() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value != nullptr ? value : "");
  };
  if (fs::path home = variable("TERCET_HOME"); !home.empty()) return home;
  if (const fs::path data = variable("XDG_DATA_HOME"); data.is_absolute()) return data / "tercet";
  if (const fs::path home = variable("HOME"); !home.empty()) return home / ".local" / "share" / "tercet";
  fail(ErrorKind::bad_input,
       "HOME is not set, so Tercet has no folder for its local state. Set TERCET_HOME.");
}

}  // namespace tercet
