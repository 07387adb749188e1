#pragma once

// The keys of a party.toml that say whom the party trusts, and what callers may make it hold.

#include <filesystem>
#include <string>

#include "api/config/party_config.h"
#include "net/rpc/trust.h"

namespace tercet {

class Section;

/// Fills in the credentials, the parties, `client_trust` and the roster, for `config.party`.
void read_trust(const Section& top, PartyConfig& config);
void read_transport(const Section& section, PartyConfig& config);

/// A digest of a party.toml and of the files that read_trust() reads for it. Never throws.
std::string trust_stamp(const std::filesystem::path& file);

inline rpc::Trust trust_of(const PartyConfig& config) {
  return {config.credentials, config.parties, config.client_trust, config.roster};
}

}  // namespace tercet
