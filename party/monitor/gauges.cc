#include "party/monitor/gauges.h"

#include <set>

#include "core/machine.h"
#include "party/collection/store.h"
#include "party/monitor/nvml.h"
#include "privacy/ledger/ledger.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// Those that are nearest their end are kept.
constexpr std::size_t kMostAccounts = 256;

}  // namespace

void read_process(const fs::path& data_folder, Gauges& gauges) {
  const auto status = [](const char* key) {
    return static_cast<double>(read_figure("/proc/self/status", key).value_or(0));
  };
  gauges.push_back({"process_resident_memory_bytes", "Resident memory.", status("VmRSS:") * 1024});
  gauges.push_back({"process_threads", "Threads.", status("Threads:")});
  const auto listed = std::distance(fs::directory_iterator("/proc/self/fd"), {});
  gauges.push_back({"process_open_fds", "Open descriptors.", static_cast<double>(listed - 1)});
  gauges.push_back({"tercet_data_free_bytes", "Free space for the data folder.",
                    static_cast<double>(fs::space(data_folder).available)});
}

void read_gpus(const Devices& devices, Gauges& gauges) {
  std::set<int> seen;
  for (const auto& device : devices) {
    const GpuCard* card = card_of(*device);
    if (card == nullptr || !seen.insert(card->number()).second) continue;
    const auto add = [&](const char* name, const char* help, auto value) {
      gauges.push_back({name, help, static_cast<double>(value), "gpu", std::to_string(card->number())});
    };
    const Memory memory = card->memory();
    add("tercet_gpu_memory_used_bytes", "GPU memory in use, by any process.", memory.total - memory.free);
    add("tercet_gpu_memory_total_bytes", "GPU memory in all.", memory.total);
    if (const std::optional<double> busy = gpu_utilization(card->bus_id()))
      add("tercet_gpu_utilization_ratio", "The part of the time in which the GPU ran a kernel.", *busy);
  }
}

void read_budgets(collection::Store& collections, const privacy::Ledger& ledger, Gauges& gauges) {
  struct Account {
    std::string name;
    double left;
    double total;
  };
  const bool is_damaged = !collections.damage().empty();
  gauges.push_back(
      {"tercet_collections_damaged", "1 if collections.sqlite is damaged.", is_damaged ? 1.0 : 0.0});
  if (is_damaged) return;
  std::vector<Account> accounts;
  std::uint64_t missing = 0;
  for (const collection::Settings& each : collections.find("")) {
    missing += collections.missing(each);
    const privacy::Charge spent = ledger.spending(collection::account_name(each.id)).charge;
    const double left = each.budget.epsilon - privacy::spent_epsilon(spent, each.budget.delta);
    accounts.push_back({each.name, std::max(0.0, left), each.budget.epsilon});
  }
  gauges.push_back({"tercet_records_missing",
                    "Records that this party was found to lack, and both others hold.",
                    static_cast<double>(missing)});
  std::ranges::stable_sort(accounts, {}, [](const Account& each) { return each.left / each.total; });
  accounts.resize(std::min(accounts.size(), kMostAccounts));
  for (const auto& [name, left, total] : accounts) {
    gauges.push_back(
        {"tercet_budget_epsilon_left", "A collection's epsilon, less what is spent.", left, "account", name});
    gauges.push_back({"tercet_budget_epsilon_limit", "A collection's epsilon.", total, "account", name});
  }
}

}  // namespace tercet
