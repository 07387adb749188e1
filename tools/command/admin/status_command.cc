#include "tools/command/admin/status_command.h"

#include <algorithm>
#include <set>
#include <span>

#include "api/trust/trust_dates.h"
#include "core/error.h"
#include "tools/command/json.h"
#include "tools/command/text.h"
#include "tools/command/where.h"

namespace tercet {
namespace {

using Table = std::vector<std::vector<std::string>>;
using Trio = std::span<const sdk::PartyInfo>;

std::string describe_cache(const sdk::CacheInfo& cache) {
  if (cache.bytes == 0) return "";
  return concat(counted(cache.pages, "page"), " (", byte_size(cache.used_bytes), " of ",
                byte_size(cache.bytes), "), ", cache.running, " running, ", cache.waiting, " waiting");
}

std::string describe_pool(const sdk::PoolInfo& pool) {
  if (pool.bytes == 0) return "";
  return concat("; ", pool.ready, " prepared (", byte_size(pool.used_bytes), " of ", byte_size(pool.bytes),
                ")");
}

std::chrono::sys_seconds expiry_of(const sdk::CertificateInfo& certificate) {
  constexpr std::int64_t kYear9999 = 253'402'300'799;  // A party may say anything.
  return std::chrono::sys_seconds(
      std::chrono::seconds(std::clamp<std::int64_t>(certificate.expiry, 0, kYear9999)));
}

Json to_json(int index, const sdk::PartyInfo& party) {
  Json links = Json::array();
  for (const sdk::LinkInfo& link : party.links) {
    links.push_back(
        {{"peer", link.peer}, {"address", link.address}, {"fault", link.fault}, {"problem", link.problem}});
  }
  Json certificates = Json::array();
  for (const sdk::CertificateInfo& each : party.certificates) {
    certificates.push_back(
        {{"holder", each.holder}, {"fingerprint", each.fingerprint}, {"expiry", each.expiry}});
  }
  Json json = {{"party", index},
               {"address", party.address},
               {"ready", party.ready},
               {"device", party.device},
               {"version", party.version},
               {"problem", party.problem},
               {"weakest_protocol", sdk::protocol_name(party.weakest_protocol)},
               {"cluster", party.cluster},
               {"fault", party.fault},
               {"links", links},
               {"certificates", certificates}};
  if (party.cache.bytes == 0) return json;  // Only an admin is told of the load.
  json["cache"] = {{"pages", party.cache.pages},
                   {"used_bytes", party.cache.used_bytes},
                   {"bytes", party.cache.bytes},
                   {"running", party.cache.running},
                   {"waiting", party.cache.waiting}};
  json["pool"] = {
      {"ready", party.pool.ready}, {"used_bytes", party.pool.used_bytes}, {"bytes", party.pool.bytes}};
  return json;
}

Table parties_table(Trio trio) {
  Table table = {{"party", "address", "state", "device", "version", "protocols", "cache"}};
  for (int index = 0; index < kParties; ++index) {
    const sdk::PartyInfo& party = trio[index];
    const char* protocols = party.weakest_protocol == sdk::Protocol::aby3 ? "aby3" : "any";
    table.push_back({concat(index), party.address,
                     !party.ready            ? "not ready"
                     : party.problem.empty() ? "ready"
                                             : "needs repair",
                     party.device, party.version, party.version.empty() ? "" : protocols,
                     describe_cache(party.cache) + describe_pool(party.pool)});
  }
  if (std::ranges::all_of(trio, [](const sdk::PartyInfo& party) { return party.cache.bytes == 0; })) {
    for (std::vector<std::string>& row : table) row.pop_back();
  }
  return table;
}

Table failing_links(Trio trio) {
  Table table;
  for (int index = 0; index < kParties; ++index) {
    const sdk::PartyInfo& party = trio[index];
    if (!party.fault.empty())
      table.push_back({concat("client -> party ", index), party.address, party.fault});
    for (const sdk::LinkInfo& link : party.links) {
      if (!link.fault.empty())
        table.push_back({concat("party ", index, " -> party ", link.peer), link.address, link.fault});
    }
  }
  if (!table.empty()) table.insert(table.begin(), {"failing link", "address", "cause"});
  return table;
}

/// Each once, though several parties may report it.
std::vector<std::string> warnings(Trio trio) {
  std::vector<std::string> lines;
  const auto add = [&](const auto&... parts) {
    if (std::ranges::count(lines, concat(parts...)) == 0) lines.push_back(concat(parts...));
  };
  std::set<std::string> versions;
  for (int index = 0; index < kParties; ++index) {
    const sdk::PartyInfo& party = trio[index];
    if (!party.problem.empty() &&
        std::ranges::count(party.links, party.problem, &sdk::LinkInfo::problem) == 0)
      add(party.problem);
    for (const sdk::LinkInfo& link : party.links) {
      if (!link.problem.empty()) add("party ", index, " says: ", link.problem);
    }
    for (const sdk::CertificateInfo& each : party.certificates) {
      if (const auto warning = expiry_warning(expiry_of(each)))
        add("the certificate of ", each.holder, ' ', *warning);
    }
    if (!party.version.empty()) versions.insert(party.version);
  }
  if (versions.size() > 1)
    add("the parties run different versions: ", join({versions.begin(), versions.end()}, ", "));
  return lines;
}

struct ClusterStatus {
  Where where;
  bool json = false;

  void declare(Command command) {
    where.declare_parties(command);
    command.flag("--json", json, "Print one JSON object a party");
  }

  void show(Trio trio) const {
    if (json) {
      for (int index = 0; index < kParties; ++index) print(json_line(to_json(index, trio[index])));
      return;
    }
    if (where.clusters.size() > 1) print(printable(trio[0].cluster) + ":\n");
    print(format_table(parties_table(trio)));
    if (const Table links = failing_links(trio); !links.empty()) print('\n' + format_table(links));
  }

  void run() const {
    Terminal terminal;
    const std::vector<sdk::PartyInfo> parties = where.connect(terminal).status();
    std::vector<std::string> not_ready;
    for (std::size_t first = 0; first < parties.size(); first += kParties) {
      const Trio trio = Trio(parties).subspan(first, kParties);
      const std::string file = where.clusters.size() > 1 ? trio[0].cluster + ": " : "";
      show(trio);
      for (const std::string& line : warnings(trio)) terminal.say("warning", file + line);
      for (int index = 0; index < kParties; ++index) {
        if (!trio[index].ready) not_ready.push_back(concat(file, "party ", index));
      }
    }
    if (!not_ready.empty()) fail(ErrorKind::unavailable, "not ready: ", join(not_ready, ", "));
  }
};

}  // namespace

void add_status_command(Command cluster) {
  cluster.add<ClusterStatus>("status",
                             "Show each party's state, and why a link fails; succeeds if all three are ready",
                             "tercet cluster status --cluster trial/client.toml");
}

}  // namespace tercet
