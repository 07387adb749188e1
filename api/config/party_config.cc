#include "api/config/party_config.h"

#include "api/config/descriptions.h"
#include "api/config/setting.h"
#include "api/trust/trust_config.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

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

auto limit_settings(PartyLimits& limits) {
  constexpr int kMost = 1 << 24;
  return std::array{
      number_setting("connections", limits.connections, 1, 32,
                     "TCP connections from each peer for large messages, which use all of them because one "
                     "core's encryption limits a connection. Small messages have one more."),
      number_setting("max_running", limits.max_running, 1, 1024,
                     "Requests to encoders, additions and releases that compute at once. The rest queue. "
                     "Party 0 keeps the one queue, so its figure decides for all three."),
      number_setting("max_requests", limits.max_requests, 1, 1024,
                     "Requests running or queued, counted separately for decoders, for recovery and refresh, "
                     "and for the rest. One more is refused at once (exit code 3), unless it displaces a "
                     "request of a client that has more."),
      number_setting(
          "max_loaded_models", limits.max_loaded_models, 1, 1024,
          "Models kept on the device, each counted once for every protocol that it is used under. The least "
          "recently used is unloaded once its requests end, and is read from disk at its next use."),
      number_setting("cache_mib", limits.cache_mib, 1, kMost,
                     "Device memory for the KV caches of all decoders together, allocated on first use. The "
                     "least of the three parties' figures counts."),
      number_setting("max_sequences", limits.max_sequences, 1, 1024,
                     "Requests in one decoder's batch. The least of the three parties' figures counts."),
      number_setting("conversation_mib", limits.conversation_mib, 0, kMost,
                     "Host memory for the KV caches of conversations between their turns. When it is full, "
                     "the client that has most loses its oldest. 0 keeps none."),
      number_setting("conversation_seconds", limits.conversation_seconds, 1, kMost,
                     "How long such a cache is kept without a next turn."),
      number_setting("prepared_mib", limits.prepared_mib, 0, kMost,
                     "Host memory for preprocessing done ahead of requests. None is done unless all three "
                     "parties have some."),
      number_setting(
          "max_client_requests", limits.max_client_requests, 0, kMost,
          "One client's part of `max_requests`, even when it is alone (exit code 3). 0 sets no limit."),
      number_setting("client_rate", limits.client_rate, 0, kMost,
                     "One client's requests a second (exit code 3). Listings, status, uploads, recovery and "
                     "refresh do not count. 0 sets no limit."),
      number_setting(
          "client_burst", limits.client_burst, 0, kMost,
          "How many requests a client may send at once after a pause. 0 stands for `client_rate`."),
      number_setting("max_tokens", limits.max_tokens, 0, kMost,
                     "Tokens in one request, with padding; for a decoder, the prompt, any kept cache and the "
                     "longest reply with its drafts "
                     "(exit code 4). 0 sets no limit."),
      number_setting("max_batch", limits.max_batch, 0, kMost,
                     "Records in one request (exit code 4). 0 sets no limit."),
      number_setting("memory_mib", limits.memory_mib, 0, kMost,
                     "The most that the tensors on each device may take once a model is loaded there (exit "
                     "code 4). 0 sets no limit.")};
}

auto monitoring_settings(PartyConfig& config) {
  return std::array{
      text_setting("listen", config.monitor, rpc::Address::parse, "HOST:PORT", "",
                   "Where `/metrics`, `/healthz` and `/readyz` are served, in plain HTTP with no login.")};
}

auto party_settings(PartyConfig& config) {
  using std::chrono::seconds;
  return std::array{
      Setting{"version", concat(kConfigVersion), "", "The version of this file's format."},
      Setting{"party", concat("0 to ", kParties - 1), "", "Which party this is."},
      text_setting("listen", config.listen, rpc::Address::parse, "HOST:PORT", "",
                   "Where it serves its peers and clients."),
      Setting{"data", "A folder", "", "Where shares, policies and the ledger are stored."},
      Setting{"certificate", "A file", "", "The party's certificate, in PEM."},
      Setting{"key", "A file", "", "Its private key."},
      Setting{"roster", "A file", "None",
              "Admitted clients, and revocations. A party needs this, `client_trust` or both."},
      Setting{"client_trust", "A file", "None", "The certificates of those who may give roles to clients."},
      Setting{"parties", "Three `[[parties]]`", "",
              "Parties 0, 1 and 2, in that order. Each has an `address`, as HOST:PORT, and `trust`: a file "
              "with that party's certificates, or with an authority that may name it."},
      text_setting("device", config.device, parse_device_choice, "auto, cpu, cuda", "auto",
                   "What it computes on. The parties of one cluster may differ."),
      Setting{"gpus", "A list of 0 to 255", "The first",
              "The GPUs to use, by CUDA's numbers after `CUDA_VISIBLE_DEVICES`. Each model lies on one of "
              "them. The device `cpu` ignores the list."},
      text_setting("link", config.link, parse_link_kind, "lan, metro, wan", concat(link_name(config.link)),
                   "`lan` sends the fewest bytes. `metro` sends more to save rounds, and suits a round trip "
                   "of about 1 ms or more. `wan` goes further, and suits 5 ms or more. Stored shares do not "
                   "depend on it. Parties that differ in it refuse to run models (exit code 5), so change it "
                   "at all three and restart them."),
      text_setting("weakest_protocol", config.weakest_protocol, parse_protocol, protocol_names(kProtocols),
                   concat(protocol_name(config.weakest_protocol)),
                   "`aby3` makes the party refuse the other protocols, which are equally strong."),
      text_setting("log_format", config.log_format, parse_log_format, "text, json", "text",
                   "The form of the log on standard error."),
      number_setting<seconds>("slow_seconds", config.slow_time, 0, 24 * 3600,
                              "A call that takes this long is logged as slow."),
      number_setting<seconds>("drain_seconds", config.drain_time, 0, 24 * 3600,
                              "How long a stop waits for the calls in progress."),
      Setting{"monitoring", "A table", "Off", "Metrics and health checks."},
      Setting{"limits", "A table", "All defaults", "How much work the party takes on."},
      Setting{"transport", "A table", "All defaults", "What callers may make it hold, and for how long."}};
}

}  // namespace

std::string describe_party_settings() {
  PartyConfig config;
  return describe_settings("## party.toml", party_settings(config)) +
         describe_settings("### [monitoring]", monitoring_settings(config)) +
         describe_settings("### [limits]", limit_settings(config.limits));
}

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
  PartyConfig config;
  config.file = file;
  config.trust_stamp = stamp;
  read_settings(top, party_settings(config));
  config.party = top.number("party", 0, kParties - 1);
  config.data = top.path("data");
  read_trust(top, config);
  if (top.has("transport")) read_transport(top.table("transport"), config);
  if (top.has("limits")) read_settings(top.table("limits"), limit_settings(config.limits));
  if (top.has("gpus")) config.gpus = read_gpus(top, table["gpus"].as_array());
  if (top.has("monitoring")) read_settings(top.table("monitoring"), monitoring_settings(config));
  return config;
}

}  // namespace tercet
