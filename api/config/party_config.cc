#include "api/config/party_config.h"

#include "api/config/config_section.h"
#include "api/trust/trust_config.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

PartyLimits read_limits(const Section& section) {
  section.allow_only({"connections", "max_running", "max_requests", "max_loaded_models", "cache_mib",
                      "max_sequences", "prepared_mib", "max_client_requests", "client_rate", "client_burst",
                      "max_tokens", "max_batch", "memory_mib"});
  PartyLimits limits;
  const auto read = [&](std::string_view key, int& value, int most) {
    if (section.has(key)) value = section.number(key, 1, most);
  };
  read("connections", limits.connections, 32);
  read("max_running", limits.max_running, 1024);
  read("max_requests", limits.max_requests, 1024);
  read("max_loaded_models", limits.max_loaded_models, 1024);
  read("cache_mib", limits.cache_mib, 1 << 24);
  read("max_sequences", limits.max_sequences, 1024);
  const auto read_or_zero = [&](std::string_view key, int& value) {
    if (section.has(key)) value = section.number(key, 0, 1 << 24);
  };
  read_or_zero("prepared_mib", limits.prepared_mib);
  read_or_zero("max_client_requests", limits.max_client_requests);
  read_or_zero("client_rate", limits.client_rate);
  read_or_zero("client_burst", limits.client_burst);
  read_or_zero("max_tokens", limits.max_tokens);
  read_or_zero("max_batch", limits.max_batch);
  read_or_zero("memory_mib", limits.memory_mib);
  return limits;
}

std::vector<int> read_gpus(const Section& top, const toml::array* list) {
  constexpr const char* kRule = "must be a list of GPUs' numbers, such as [0, 1]";
  if (list == nullptr || list->empty()) top.reject("gpus", kRule);
  std::vector<int> gpus;
  for (const toml::node& each : *list) {
    const std::int64_t number = each.value_exact<std::int64_t>().value_or(-1);
    if (number < 0 || number > 255) top.reject("gpus", kRule);
    gpus.push_back(static_cast<int>(number));
  }
  return gpus;
}

void read_monitoring(const Section& top, PartyConfig& config) {
  const auto read_time = [&](std::string_view key, std::chrono::seconds& time) {
    if (top.has(key)) time = std::chrono::seconds(top.number(key, 0, 24 * 3600));
  };
  read_time("slow_seconds", config.slow_time);
  read_time("drain_seconds", config.drain_time);
  if (top.has("log_format")) config.log_format = top.read("log_format", parse_log_format);
  if (!top.has("monitoring")) return;
  const Section monitoring = top.table("monitoring");
  monitoring.allow_only({"listen"});
  config.monitor = monitoring.read("listen", rpc::Address::parse);
}

LinkKind parse_link_kind(const std::string& name) {
  for (const LinkKind link : {LinkKind::lan, LinkKind::wan}) {
    if (name == link_name(link)) return link;
  }
  fail(ErrorKind::bad_input, "unknown link \"", name, "\". Choose lan or wan.");
}

}  // namespace

LogFormat parse_log_format(std::string_view name) {
  if (name == "text") return LogFormat::text;
  if (name == "json") return LogFormat::json;
  fail(ErrorKind::bad_input, "unknown log format \"", name, "\". Choose text or json.");
}

PartyConfig load_party_config(const fs::path& file) {
  const std::string stamp = trust_stamp(file);  // First, so that no later change is missed.
  const toml::table table = parse_config(file);
  const Section top(file, table);
  if (!top.has("party"))
    top.reject("party", "is missing. mpc-party needs a party.toml, not a client's file.");
  top.allow_only({"version", "party", "listen", "device", "data", "certificate", "key", "client_trust",
                  "link", "weakest_protocol", "parties", "limits", "gpus", "monitoring", "log_format",
                  "slow_seconds", "drain_seconds", "roster", "transport"});
  PartyConfig config;
  config.file = file;
  config.trust_stamp = stamp;
  config.party = top.number("party", 0, kParties - 1);
  config.listen = top.read("listen", rpc::Address::parse);
  if (top.has("device")) config.device = top.read("device", parse_device_choice);
  if (top.has("link")) config.link = top.read("link", parse_link_kind);
  if (top.has("weakest_protocol")) config.weakest_protocol = top.read("weakest_protocol", parse_protocol);
  config.data = top.path("data");
  read_trust(top, config);
  if (top.has("transport")) read_transport(top.table("transport"), config);
  if (top.has("limits")) config.limits = read_limits(top.table("limits"));
  if (top.has("gpus")) config.gpus = read_gpus(top, table["gpus"].as_array());
  read_monitoring(top, config);
  return config;
}

}  // namespace tercet
