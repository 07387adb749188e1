#include "tools/bench/model/party_memory.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/error.h"
#include "net/channel.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// Empty if the file has gone, as those of a process may at any time.
std::string content_of(const fs::path& file) {
  return concat(std::ifstream(file).rdbuf());
}

std::uint64_t field(const std::string& status, const std::string& name) {
  const std::size_t place = status.find('\n' + name + ':');
  return place == std::string::npos ? 0 : std::strtoull(&status[place + name.size() + 2], nullptr, 10);
}

std::uint64_t memory_of(const fs::path& process, const std::string& name) {
  return field(content_of(process / "status"), name) * 1024;
}

/// The folders of this process's children that run parties, in the parties' order.
std::vector<fs::path> party_processes() {
  std::vector<fs::path> found(kParties);
  std::error_code error;
  for (const fs::directory_entry& process : fs::directory_iterator("/proc", error)) {
    if (field(content_of(process.path() / "status"), "PPid") != static_cast<std::uint64_t>(getpid()))
      continue;
    const std::string arguments = content_of(process.path() / "cmdline");
    for (int party = 0; party < kParties; ++party) {
      if (arguments.find(concat("/party", party, "/party.toml")) != std::string::npos) found[party] = process;
    }
  }
  if (std::count(found.begin(), found.end(), fs::path()) > 0) return {};
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

std::uint64_t excess(std::uint64_t peak, std::uint64_t base) {
  return peak - std::min(peak, base);
}

}  // namespace

MemoryWatch::MemoryWatch(const Cluster& cluster) : cluster_(cluster), with_model_(cluster.status()) {
  for (const fs::path& folder : party_processes()) {
    Process process = {folder, memory_of(folder, "VmRSS"), memory_of(folder, "VmHWM")};
    if (process.sharing_peak == 0) continue;
    // This asks Linux to start VmHWM again from the present size.
    process.peak_restarted = (std::ofstream(folder / "clear_refs") << "5" << std::flush).good();
    processes_.push_back(std::move(process));
  }
}

PartyMemory MemoryWatch::read() const {
  MemoryFigure model_device = {"model_device_bytes", "model on device"};
  MemoryFigure request_device = {"request_device_bytes", "request on device"};
  const std::array<PartyStatus, kParties> now = cluster_.status();
  for (int party = 0; party < kParties; ++party) {
    if (!now.at(party).ready) fail(ErrorKind::unavailable, now.at(party).problem);
    const std::uint64_t model = with_model_.at(party).held_bytes;
    if (model == 0) continue;
    model_device.bytes.push_back(model);
    request_device.bytes.push_back(excess(now.at(party).peak_bytes, model));
  }

  MemoryFigure model_host = {"model_host_bytes", "model on host"};
  MemoryFigure request_host = {"request_host_bytes", "request on host"};
  MemoryFigure peak_host = {"peak_host_bytes", "peak host memory"};
  for (const Process& process : processes_) {
    const std::uint64_t peak = memory_of(process.folder, "VmHWM");
    model_host.bytes.push_back(process.with_model);
    if (process.peak_restarted) request_host.bytes.push_back(excess(peak, process.with_model));
    peak_host.bytes.push_back(std::max(peak, process.sharing_peak));
  }

  PartyMemory figures = {model_device, request_device, model_host, request_host, peak_host};
  std::erase_if(figures, [](const MemoryFigure& figure) { return figure.bytes.empty(); });
  return figures;
}

}  // namespace tercet
