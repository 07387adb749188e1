#include "party/config.h"

#include "party/config_section.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

PartyLimits read_limits(const Section& section) {
  section.allow_only({"connections", "max_running", "max_requests", "max_loaded_models", "cache_mib",
                      "max_sequences", "prepared_mib"});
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
  if (section.has("prepared_mib")) limits.prepared_mib = section.number("prepared_mib", 0, 1 << 24);
  return limits;
}

LinkKind parse_link_kind(const std::string& name) {
  for (const LinkKind link : {LinkKind::lan, LinkKind::wan}) {
    if (name == link_name(link)) return link;
  }
  fail(ErrorKind::bad_input, "unknown link \"", name, "\". Choose lan or wan.");
}

}  // namespace

PartyConfig load_party_config(const fs::path& file) {
  const toml::table table = parse_config(file);
  const Section top(file, table);
  if (!top.has("party"))
    top.reject("party", "is missing. mpc-party needs a party.toml, not a client's file.");
  top.allow_only({"version", "party", "listen", "device", "data", "certificate", "key", "client_trust",
                  "link", "weakest_protocol", "parties", "limits"});
  PartyConfig config;
  config.file = file;
  config.party = top.number("party", 0, kParties - 1);
  config.listen = top.read("listen", rpc::Address::parse);
  if (top.has("device")) config.device = top.read("device", parse_device_choice);
  if (top.has("link")) config.link = top.read("link", parse_link_kind);
  if (top.has("weakest_protocol")) config.weakest_protocol = top.read("weakest_protocol", parse_protocol);
  config.data = top.path("data");
  config.credentials = rpc::load_credentials(top.path("certificate"), top.path("key"));
  config.client_trust = top.trust("client_trust");
  config.parties = top.parties();
  if (top.has("limits")) config.limits = read_limits(top.table("limits"));
  if (rpc::read_identity(config.credentials.certificate).party != config.party) {
    top.reject("certificate", "is not one for party ", config.party, ": it lacks the DNS name ",
               rpc::party_host_name(config.party));
  }
  return config;
}

}  // namespace tercet
