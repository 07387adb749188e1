#pragma once

#include <array>
#include <filesystem>
#include <optional>

#include "net/channel.h"
#include "net/rpc/address.h"
#include "net/rpc/certificates.h"

namespace tercet {

inline constexpr int kConfigVersion = 1;

/// A client.toml or admin.toml, with the files that it names read.
struct ClientConfig {
  rpc::Credentials credentials;
  std::array<rpc::Endpoint, kParties> parties;

  /// A folder to lock while all three parties switch to a new sharing, when other parties use the same disks.
  std::optional<std::filesystem::path> lock_folder;

  std::filesystem::path file{};  ///< That it was read from.
};

/// Throws bad_input, naming the file and the key.
ClientConfig load_client_config(const std::filesystem::path& file);

/// What the files of `config` say now, if they have changed, can be read, and still name the same client.
std::optional<ClientConfig> read_if_changed(const ClientConfig& config);

}  // namespace tercet
