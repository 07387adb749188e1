#pragma once

#include <filesystem>

#include "client/cluster/wiring.h"

namespace tercet {

enum class Layout {
  own_data,     ///< Each party keeps its shares in its own folder.
  parent_data,  ///< The shares are one level up, where other clusters may be using them too.
};

/// Throws bad_input for a host that is no address, or is given twice.
Addresses parse_hosts(const std::array<std::string, kParties>& hosts);

using TrustFiles = std::array<std::string, kParties>;

/// What a party.toml says of its own party.
struct PartyFiles {
  int party;
  std::string data;
  std::string clients;  ///< The line that says whom it serves.
  TrustFiles trust;
};

std::string party_toml(const PartyFiles& files, const Addresses& addresses, const Wiring& wiring);

/// For the key and the certificate STEM.key and STEM.crt, with `more` lines.
std::string client_toml(const std::string& stem, const std::string& more, const Addresses& addresses,
                        const TrustFiles& trust);

/// Writes the keys, certificates and configuration of a cluster into `folder`, which exists.
void write_cluster(const std::filesystem::path& folder, const Addresses& addresses, Layout layout,
                   const Wiring& wiring);

}  // namespace tercet
