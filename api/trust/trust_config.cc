#include "api/trust/trust_config.h"

#include "api/config/config_section.h"
#include "api/trust/trust_roster.h"
#include "core/digest.h"
#include "core/small_file.h"

namespace tercet {

namespace fs = std::filesystem;

void read_trust(const Section& top, PartyConfig& config) {
  config.credentials = rpc::load_credentials(top.path("certificate"), top.path("key"));
  if (top.has("client_trust") || !top.has("roster")) config.client_trust = top.trust("client_trust");
  if (top.has("roster")) config.roster = load_roster(top.path("roster"));
  try {
    config.parties = top.parties();
  } catch (const Error& error) {
    if (!std::string_view(error.what()).ends_with(std::generic_category().message(ENOENT))) throw;
    fail(error, error.what(), ". Pin that party with `tercet operator pin`.");
  }
  if (rpc::read_identity(config.credentials.certificate).party != config.party) {
    top.reject("certificate", "is not one for party ", config.party, ": it lacks the DNS name ",
               rpc::party_host_name(config.party));
  }
}

void read_transport(const Section& section, PartyConfig& config) {
  section.allow_only({"message_mib", "max_connections", "max_client_connections", "max_calls",
                      "max_client_calls", "first_message_seconds", "idle_seconds", "stall_seconds",
                      "wait_seconds"});
  const auto read_count = [&](std::string_view key, int& value, int least, int most) {
    if (section.has(key)) value = section.number(key, least, most);
  };
  // A peer gives a sign of life each second, and a handshake may take a few.
  const auto read_time = [&](std::string_view key, std::chrono::milliseconds& time) {
    if (section.has(key)) time = std::chrono::seconds(section.number(key, 5, 7 * 24 * 3600));
  };
  rpc::ServerLimits& limits = config.transport;
  read_count("message_mib", limits.message_mib, 2, 1024);  // Shares come in parts of a mebibyte.
  read_count("max_connections", limits.connections, 1, 16384);
  read_count("max_client_connections", limits.client_connections, 1, 16384);
  read_count("max_calls", limits.calls, 1, 16384);
  read_count("max_client_calls", limits.client_calls, 1, 16384);
  read_time("first_message_seconds", limits.first_message);
  read_time("idle_seconds", limits.idle);
  read_time("stall_seconds", config.patience.stall);
  read_time("wait_seconds", config.patience.wait);
}

std::string trust_stamp(const fs::path& file) {
  Sha256 hash;
  const auto add = [&](const fs::path& path) {
    // Reading a pipe would take its content from whoever needs it.
    const std::string content =
        fs::is_regular_file(path) ? read_small_file(path, rpc::kMostTrustMebibytes) : "";
    hash.add(concat(content.size(), ':')).add(content);
  };
  const auto add_named = [&](const auto& node) {
    if (const auto* name = node.as_string()) add(file.parent_path() / name->get());
  };
  try {
    add(file);
    const toml::table table = fs::is_regular_file(file) ? parse_config(file) : toml::table();
    for (const char* key : {"certificate", "key", "client_trust", "roster"}) add_named(table[key]);
    for (std::size_t party = 0; party < kParties; ++party) add_named(table["parties"][party]["trust"]);
  } catch (const std::exception& error) {
    hash.add(error.what());
  }
  return to_hex(hash.finish());
}

}  // namespace tercet
