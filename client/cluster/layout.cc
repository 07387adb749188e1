#include "client/cluster/layout.h"

#include <algorithm>

#include "client/cluster.h"
#include "core/error.h"
#include "party/config.h"
#include "party/disk.h"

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

std::string list_parties(const Addresses& addresses, const std::string& trust) {
  std::string text;
  for (int party = 0; party < kParties; ++party) {
    text += concat("\n[[parties]]  # Party ", party, "\naddress = \"", addresses.at(party).text(),
                   "\"\ntrust = \"", trust, "\"\n");
  }
  return text;
}

Addresses dialled_by(int caller, const Addresses& addresses, const Wiring& wiring) {
  return wiring.detour ? wiring.detour(caller, addresses) : addresses;
}

std::string party_toml(int party, const Addresses& addresses, Layout layout, const Wiring& wiring) {
  // A host's public address is often not on any of its interfaces.
  const rpc::Address& own = addresses.at(party);
  const rpc::Address listen =
      own.is_loopback() ? own : rpc::Address{own.is_ipv6() ? "::" : "0.0.0.0", own.port};
  const std::string data = layout == Layout::own_data ? "data" : concat("../../party", party, "/data");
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
                "data = \"", data, "\"\n",                                                           //
                "certificate = \"party.crt\"\n",                                                     //
                "key = \"party.key\"\n",                                                             //
                "client_trust = \"authority.crt\"\n",                                                //
                list_parties(dialled_by(party, addresses, wiring), "authority.crt"), limits);
}

std::string client_toml(const std::string& role, const Addresses& addresses, Layout layout) {
  return concat("# A Tercet client, for `tercet --cluster`. Paths are relative to this file.\n",  //
                "version = ", kConfigVersion, "\n",                                               //
                "certificate = \"", role, '/', role, ".crt\"\n",                                  //
                "key = \"", role, '/', role, ".key\"\n",                                          //
                layout == Layout::parent_data ? "lock_folder = \"..\"\n" : "",                    //
                list_parties(addresses, role + "/authority.crt"));
}

}  // namespace

void write_cluster(const fs::path& folder, const Addresses& addresses, Layout layout, const Wiring& wiring) {
  const rpc::Credentials authority = rpc::make_authority();
  if (layout == Layout::own_data) write_credentials(folder / "authority", "authority", authority);
  for (int party = 0; party < kParties; ++party) {
    const fs::path home = folder / concat("party", party);
    write_credentials(home, "party",
                      rpc::issue(authority, {.name = concat("party ", party), .party = party}));
    write_file(home / "authority.crt", authority.certificate);
    write_file(home / "party.toml", party_toml(party, addresses, layout, wiring));
  }
  for (const std::string role : kRoles) {
    write_credentials(folder / role, role, rpc::issue(authority, {.name = role, .roles = {role}}));
    write_file(folder / role / "authority.crt", authority.certificate);
    write_file(folder / (role + ".toml"),
               client_toml(role, dialled_by(kClientCaller, addresses, wiring), layout));
  }
}

void init_cluster(const fs::path& folder, const std::array<std::string, kParties>& hosts, LinkKind link,
                  Protocol weakest_protocol) {
  Addresses addresses;
  for (int party = 0; party < kParties; ++party) {
    addresses.at(party) = rpc::Address::parse(hosts.at(party));
    if (std::count(addresses.begin(), addresses.end(), addresses.at(party)) > 1) {
      fail(ErrorKind::bad_input, hosts.at(party), " is given twice. Each party needs its own host or port.");
    }
  }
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
