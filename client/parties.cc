#include "client/parties.h"

#include "core/gpu_card.h"

namespace tercet {

Parties::Parties(const std::vector<std::filesystem::path>& cluster_files, const sdk::ClientOptions& options)
    : trios_(std::in_place, cluster_files, options.faults, Reporter(options)) {}

Parties::Parties(std::filesystem::path folder, DeviceChoice device, Wiring wiring)
    : folder_(std::move(folder)), device_(device), wiring_(std::move(wiring)) {}

Trios& Parties::trios(const Reporter& reporter) {
  const std::lock_guard lock(starting_);
  if (!trios_) {
    reporter.notice("all three parties run on this machine, which gives no separation of trust");
    // A request is not repeated, since it may be what ended a party. Later ones find that party restarted.
    trios_.emplace(std::vector{processes_.emplace(folder_, device_, wiring_).config()},
                   sdk::FaultOptions{.patience = 0}, reporter);
    if (device_ == DeviceChoice::automatic && trios_->cluster(0).status()[0].device == "cpu")
      reporter.notice("the parties compute on the CPU, because " + why_no_gpu());
  }
  return *trios_;
}

}  // namespace tercet
