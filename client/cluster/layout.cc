#include "client/cluster/layout.h"

#include <algorithm>

#include "api/config/party_config.h"
#include "client/cluster/cluster.h"
#include "core/disk.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr std::array kRoles = {kAdminRole, kClientRole, kContributorRole, kAnalystRole, kOwnerRole};

/// All that a cluster's folder holds.
std::vector<std::string> entries() {
  std::vector<std::string> names = {"party0", "party1", "party2", "authority"};
  for (const std::string role : kRoles) names.insert(names.end(), {role, role + ".toml"});
  return names;
}

void write_file(const fs::path& path, std::string_view content, int mode = 0644) {
  write_all(create_file(path, mode), content, path);
}

void write_credentials(const fs::path& folder, const std::string& stem, const rpc::Credentials& credentials) {
  fs::create_directories(folder);
  write_file(folder / (stem + ".crt"), credentials.certificate);
  write_file(folder / (stem + ".key"), credentials.key, 0600);
}

std::string list_parties(const Addresses& addresses, const TrustFiles& trust) {
  std::string text;
  for (int party = 0; party < kParties; ++party) {
    text += concat("\n[[parties]]  # Party ", party, "\naddress = \"", addresses.at(party).text(),
                   "\"\ntrust = \"", trust.at(party), "\"\n");
  }
  return text;
}

Addresses dialled_by(int caller, const Addresses& addresses, const Wiring& wiring) {
  return wiring.detour ? wiring.detour(caller, addresses) : addresses;
}

TrustFiles for_all(const std::string& trust) {
  return {trust, trust, trust};
}

}  // namespace

std::string party_toml(const PartyFiles& files, const Addresses& addresses, const Wiring& wiring) {
  const int party = files.party;
  // A host's public address is often not on any of its interfaces.
  const rpc::Address& own = addresses.at(party);
  const rpc::Address listen =
      own.is_loopback() ? own : rpc::Address{own.is_ipv6() ? "::" : "0.0.0.0", own.port};
  const std::string limits =
      wiring.prepared_mib == 0 ? "" : concat("\n[limits]\nprepared_mib = ", wiring.prepared_mib, "\n");
  const std::string policy =
      wiring.weakest_protocol == Protocol::masked
          ? ""
          : concat("weakest_protocol = \"", protocol_name(wiring.weakest_protocol), "\"\n");
  return concat("# One Tercet party, for `mpc-party --config`. Paths are relative to this file.\n",  //
                "version = ", kConfigVersion, "\n",                                                  //
                "party = ", party, "\n",                                                             //
                "listen = \"", listen.text(), "\"\n",                                                //
                "device = \"auto\"\n",                                                               //
                "link = \"", link_name(wiring.link), "\"\n", policy,                                 //
                "data = \"", files.data, "\"\n",                                                     //
                "certificate = \"party.crt\"\n",                                                     //
                "key = \"party.key\"\n",                                                             //
                files.clients, "\n",                                                                 //
                list_parties(dialled_by(party, addresses, wiring), files.trust), limits);
}

std::string client_toml(const std::string& stem, const std::string& more, const Addresses& addresses,
                        const TrustFiles& trust) {
  return concat("# A Tercet client, for `tercet --cluster`. Paths are relative to this file.\n",  //
                "version = ", kConfigVersion, "\n",                                               //
                "certificate = \"", stem, ".crt\"\n",                                             //
                "key = \"", stem, ".key\"\n",                                                     //
                more, list_parties(addresses, trust));
}

Addresses parse_hosts(const std::array<std::string, kParties>& hosts) {
  Addresses addresses;
  for (int party = 0; party < kParties; ++party) {
    addresses.at(party) = rpc::Address::parse(hosts.at(party));
    if (std::count(addresses.begin(), addresses.end(), addresses.at(party)) > 1) {
      fail(ErrorKind::bad_input, hosts.at(party), " is given twice. Each party needs its own host or port.");
    }
  }
  return addresses;
}

void write_cluster(const fs::path& folder, const Addresses& addresses, Layout layout, const Wiring& wiring) {
  const rpc::Credentials authority = rpc::make_authority();
  if (layout == Layout::own_data) write_credentials(folder / "authority", "authority", authority);
  for (int party = 0; party < kParties; ++party) {
    const fs::path home = folder / concat("party", party);
    write_credentials(home, "party",
                      rpc::issue(authority, {.name = concat("party ", party), .party = party}));
    write_file(home / "authority.crt", authority.certificate);
    const PartyFiles files = {party,
                              layout == Layout::own_data ? "data" : concat("../../party", party, "/data"),
                              "client_trust = \"authority.crt\"", for_all("authority.crt")};
    write_file(home / "party.toml", party_toml(files, addresses, wiring));
  }
  for (const std::string role : kRoles) {
    write_credentials(folder / role, role, rpc::issue(authority, {.name = role, .roles = {role}}));
    write_file(folder / role / "authority.crt", authority.certificate);
    write_file(
        folder / (role + ".toml"),
        client_toml(concat(role, '/', role), layout == Layout::parent_data ? "lock_folder = \"..\"\n" : "",
                    dialled_by(kClientCaller, addresses, wiring), for_all(role + "/authority.crt")));
  }
}

void init_cluster(const fs::path& folder, const std::array<std::string, kParties>& hosts, LinkKind link,
                  Protocol weakest_protocol) {
  const Addresses addresses = parse_hosts(hosts);
  make_private_folder(folder);
  const Descriptor lock = lock_path(folder);
  std::error_code ignored;
  for (const std::string& entry : entries()) {
    if (!fs::exists(fs::symlink_status(folder / entry, ignored))) continue;
    fail(ErrorKind::bad_input, (folder / entry).string(), " already exists, and a cluster's keys are never ",
         "overwritten. Choose another folder.");
  }
  try {
    write_cluster(folder, addresses, Layout::own_data, {.link = link, .weakest_protocol = weakest_protocol});
  } catch (const std::exception& error) {
    for (const std::string& entry : entries()) fs::remove_all(folder / entry, ignored);
    fail(ErrorKind::bad_input, "cannot write a cluster in ", folder.string(), ": ", error.what());
  }
}

}  // namespace tercet
