#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <optional>
#include <vector>

#include "api/config/client_config.h"
#include "core/device.h"
#include "net/channel.h"
#include "net/rpc/address.h"
#include "net/rpc/certificates.h"
#include "net/rpc/limits.h"
#include "net/rpc/roster.h"
#include "protocols/link_kind.h"
#include "protocols/protocol.h"

namespace tercet {

// Roles that a client's certificate may carry.
inline constexpr const char* kClientRole = "client";            ///< Runs models, and is a contributor.
inline constexpr const char* kContributorRole = "contributor";  ///< Adds records, and withdraws its own.
inline constexpr const char* kAnalystRole = "analyst";          ///< Releases statistics of collections.
inline constexpr const char* kOwnerRole = "owner";              ///< Manages models, policies and collections.
inline constexpr const char* kAdminRole = "admin";              ///< Every role, present and future.

struct PartyLimits {
  int connections = 4;          ///< To each peer.
  int max_running = 4;          ///< Requests that compute at once. Party 0's figure decides for all.
  int max_requests = 64;        ///< Running and waiting together; to encoders and to decoders apart.
  int max_loaded_models = 4;    ///< Kept on the device.
  int cache_mib = 4096;         ///< For the keys and values of all decoders. The least of the three counts,
  int max_sequences = 32;       ///< as it does for the sequences in one decoder's batch.
  int conversation_mib = 2048;  ///< For the caches of conversations between their turns,
  int conversation_seconds = 600;  ///< and how long each is kept.
  int prepared_mib = 0;  ///< For preprocessing ahead of time, which needs some at all three parties.

  // For these, 0 sets no limit.
  int max_client_requests = 0;  ///< One client's share of max_requests.
  int client_rate = 0;          ///< One client's requests a second,
  int client_burst = 0;         ///< and how many it may send at once. 0 is a second's worth.
  int max_tokens = 0;           ///< In one request, padding included.
  int max_batch = 0;            ///< Records in one request.
  int memory_mib = 0;           ///< What a device's tensors may come to once a model is loaded on it.
};

enum class LogFormat { text, json };

/// Reads "text" or "json".
LogFormat parse_log_format(std::string_view name);

/// A party.toml, with the files that it names read.
struct PartyConfig {
  std::filesystem::path file;  ///< Where it was read from, if anywhere.
  int party = 0;
  rpc::Address listen;
  DeviceChoice device = DeviceChoice::automatic;
  std::filesystem::path data;
  rpc::Credentials credentials;
  std::string client_trust;
  std::array<rpc::Endpoint, kParties> parties;
  LinkKind link = LinkKind::lan;
  PartyLimits limits;
  Protocol weakest_protocol = Protocol::masked;
  std::vector<int> gpus;                ///< By CUDA's numbers. None means the first, if there is one.
  std::optional<rpc::Address> monitor;  ///< Where metrics and health are served.
  LogFormat log_format = LogFormat::text;
  std::chrono::seconds slow_time{30};   ///< A call that takes this long is logged as slow.
  std::chrono::seconds drain_time{25};  ///< How long a stop waits for the calls in progress.
  rpc::Roster roster;
  std::string trust_stamp;  ///< Changes with any file that the keys, the trust or the roster came from.
  rpc::ServerLimits transport;
  rpc::SessionPatience patience;
};

/// Throws bad_input, naming the file and the key.
PartyConfig load_party_config(const std::filesystem::path& file);

}  // namespace tercet
