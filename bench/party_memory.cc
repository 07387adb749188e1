#include "bench/party_memory.h"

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

}  // namespace

std::vector<std::uint64_t> peak_party_memory() {
  std::vector<std::uint64_t> peaks(kParties);
  std::error_code error;
  for (const fs::directory_entry& process : fs::directory_iterator("/proc", error)) {
    const std::string status = content_of(process.path() / "status");
    if (field(status, "PPid") != static_cast<std::uint64_t>(getpid())) continue;
    const std::string arguments = content_of(process.path() / "cmdline");
    for (int party = 0; party < kParties; ++party) {
      if (arguments.find(concat("/party", party, "/party.toml")) != std::string::npos) {
        peaks[party] = field(status, "VmHWM") * 1024;
      }
    }
  }
  if (std::count(peaks.begin(), peaks.end(), 0) > 0) peaks.clear();
  return peaks;
}

}  // namespace tercet
