#pragma once

// The folders of a cluster in which each operator and each client makes its own key.

#include <chrono>
#include <filesystem>

#include "client/cluster/wiring.h"
#include "net/rpc/certificates.h"

namespace tercet {

/// These never overwrite a file, and throw bad_input. The first two return the new certificate's file.
std::filesystem::path init_operator(const std::filesystem::path& folder, int party, const std::string& data,
                                    const Addresses& addresses, const Wiring& wiring,
                                    std::chrono::days lifetime);
std::filesystem::path init_client(const std::filesystem::path& folder, const std::string& name,
                                  std::chrono::days lifetime);

/// Pins the parties in the folder that init_client() made. Returns its new client.toml.
std::filesystem::path join_cluster(const std::filesystem::path& folder, const Addresses& addresses,
                                   const std::array<rpc::Identity, kParties>& parties);

}  // namespace tercet
