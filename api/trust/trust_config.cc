#include "api/trust/trust_config.h"

#include "api/config/descriptions.h"
#include "api/config/setting.h"
#include "api/trust/trust_roster.h"
#include "core/digest.h"
#include "core/small_file.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

auto transport_settings(PartyConfig& config) {
  const auto count = [](std::string_view key, int& value, std::string_view meaning) {
    return number_setting(key, value, 1, 16384, meaning);
  };
  // A peer gives a sign of life each second, and a handshake may take a few.
  const auto time = [](std::string_view key, std::chrono::milliseconds& value, std::string_view meaning) {
    return number_setting<std::chrono::seconds>(key, value, 5, 7 * 24 * 3600, meaning);
  };
  rpc::ServerLimits& limits = config.transport;
  return std::array{
      // Shares come in parts of a mebibyte.
      number_setting("message_mib", limits.message_mib, 2, 1024,
                     "The largest message to a party, which bounds a model's card and tokenizer. A larger "
                     "one is refused unread (exit code 4). No message may be compressed."),
      count("max_connections", limits.connections,
            "Open connections of all clients. Each takes two file descriptors."),
      count("max_client_connections", limits.client_connections, "Open connections of one certificate."),
      count("max_calls", limits.calls,
            "Open calls of all clients. Each takes a thread, and may hold a message. Keep this and the next "
            "well above `max_requests`."),
      count("max_client_calls", limits.client_calls, "Open calls of one certificate."),
      time("first_message_seconds", limits.first_message,
           "The time allowed for a connection's first call, and for the whole of a call's first message."),
      time("idle_seconds", limits.idle,
           "The time allowed for each later message of an upload, and for a client to take each reply."),
      time("stall_seconds", config.patience.stall,
           "How long a request waits for a peer that gives no sign of life. It must cover one step of "
           "computing, and the loading of a model."),
      time("wait_seconds", config.patience.wait,
           "How long a request waits for a peer that says that it is waiting too, as in a queue.")};
}

}  // namespace

void read_trust(const Section& top, PartyConfig& config) {
  config.credentials = rpc::load_credentials(top.path("certificate"), top.path("key"));
  if (top.has("client_trust") || !top.has("roster")) config.client_trust = top.trust("client_trust");
  if (top.has("roster")) config.roster = load_roster(top.path("roster"));
  config.parties = top.parties("Pin that party with `tercet operator pin`.");
  if (rpc::read_identity(config.credentials.certificate).party != config.party) {
    top.reject("certificate", "is not one for party ", config.party, ": it lacks the DNS name ",
               rpc::party_host_name(config.party));
  }
}

void read_transport(const Section& section, PartyConfig& config) {
  read_settings(section, transport_settings(config));
}

std::string describe_transport_settings() {
  PartyConfig config;
  return describe_settings("### [transport]", transport_settings(config));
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
