#include "tools/bench/link/link_meter.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

namespace tercet {

std::vector<std::uint64_t> loopback_counter() {
  std::ifstream table("/proc/net/dev");
  for (std::string line; std::getline(table, line);) {
    std::replace(line.begin(), line.end(), ':', ' ');
    std::istringstream fields(line);
    std::string name;
    std::uint64_t received = 0;  // On loopback, the same as sent.
    if (fields >> name >> received && name == "lo") return {received};
  }
  return {};
}

void LinkMeter::begin() {
  const std::lock_guard lock(mutex_);
  if (begun_++ % calls_ == 0 && counters_) before_ = counters_();
}

void LinkMeter::end() {
  const std::lock_guard lock(mutex_);
  if (++ended_ % calls_ != 0 || before_.empty()) return;
  std::vector<std::uint64_t> carried = counters_();
  if (carried.size() != before_.size()) return;
  std::transform(carried.begin(), carried.end(), before_.begin(), carried.begin(), std::minus());
  busiest_.push_back(*std::max_element(carried.begin(), carried.end()));
}

std::optional<std::uint64_t> LinkMeter::busiest() const {
  const std::lock_guard lock(mutex_);
  if (busiest_.size() < 2) return std::nullopt;
  std::vector<std::uint64_t> timed(busiest_.begin() + 1, busiest_.end());
  std::sort(timed.begin(), timed.end());
  return timed[(timed.size() - 1) / 2];
}

}  // namespace tercet
