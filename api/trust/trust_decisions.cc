#include "api/trust/trust_decisions.h"

#include <algorithm>

#include "api/config/party_config.h"
#include "api/trust/trust_roster.h"
#include "core/error.h"
#include "core/small_file.h"
#include "net/rpc/signature.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

void check_not_revoked(const rpc::Roster& roster, const rpc::Identity& certificate) {
  if (!roster.revoked.keys.contains(certificate.key_digest)) return;
  fail(ErrorKind::bad_input,
       "the key of this certificate has been revoked here. Its holder must make a new one.");
}

/// Revoking a certificate revokes its key, so nobody may bring in another's public key as its own.
void check_own_key(const rpc::Trust& trust, const rpc::Identity& certificate) {
  const std::string& vouching =
      certificate.party ? trust.parties.at(*certificate.party).trust : trust.client_trust;
  if (!rpc::is_self_signed(certificate.certificate) && !rpc::is_trusted(certificate.certificate, vouching)) {
    fail(ErrorKind::bad_input,
         "neither its own key nor a trusted authority signed this certificate, so that key may be another's. "
         "Ask for a self-signed one.");
  }
  std::string listed = trust.credentials.certificate + trust.client_trust;
  for (const rpc::Endpoint& party : trust.parties) listed += party.trust;
  std::vector<rpc::Identity> holders = rpc::read_identities(listed);
  for (const auto& [fingerprint, client] : trust.roster.clients)
    holders.push_back({.name = client.name, .key_digest = client.key_digest});
  for (const rpc::Identity& each : holders) {
    const bool same_holder = each.party == certificate.party && (each.party || each.name == certificate.name);
    if (each.key_digest == certificate.key_digest && !same_holder)
      fail(ErrorKind::bad_input, "this certificate has the key of \"", each.name, '"');
  }
}

bool is_listed(const rpc::Trust& trust, const std::string& name) {
  return std::ranges::count(rpc::read_identities(trust.client_trust), name, &rpc::Identity::name) > 0 ||
         std::ranges::any_of(trust.roster.clients,
                             [&](const auto& each) { return each.second.name == name; });
}

bool is_taken(const TrustFolder& folder, const std::string& name) {
  constexpr std::array kTrialNames = {kAdminRole, kClientRole, kContributorRole, kAnalystRole, kOwnerRole};
  const rpc::Revoked& revoked = folder.trust().roster.revoked;
  return is_listed(folder.trust(), name) || revoked.names.contains(name) ||
         std::ranges::any_of(revoked.keys, [&](const auto& each) { return each.second == name; }) ||
         (trusts_an_authority(folder) && std::ranges::count(kTrialNames, name) > 0);
}

/// What is still worth trusting for a party, without `except`.
std::string live_pins(const rpc::Trust& trust, int party, const rpc::Identity& except) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  std::string pins;
  for (const rpc::Identity& each : rpc::read_identities(trust.parties.at(party).trust)) {
    const bool dead = each.expiry < now || trust.roster.revoked.keys.contains(each.key_digest);
    if (!dead && each.fingerprint != except.fingerprint) pins += each.certificate;
  }
  return pins;
}

}  // namespace

rpc::Identity read_certificate(const fs::path& file) {
  const std::string pem = read_small_file(file, 1);
  if (pem.find("PRIVATE KEY") != std::string::npos) {
    fail(ErrorKind::bad_input, file.string(),
         " holds a private key, which must never leave its holder. Only the .crt file is handed over.");
  }
  std::vector<rpc::Identity> found = rpc::read_identities(pem);
  if (found.size() != 1)
    fail(ErrorKind::bad_input, file.string(), " must hold one PEM certificate, and holds ", found.size());
  return std::move(found.front());
}

rpc::Identity read_confirmed(const fs::path& file, const std::string& fingerprint) {
  rpc::Identity identity = read_certificate(file);
  if (identity.fingerprint != parse_fingerprint(fingerprint)) {
    fail(ErrorKind::bad_input, file.string(),
         " does not have that fingerprint, so it is another certificate or was changed on its way. Ask its "
         "holder for both again.");
  }
  if (const auto flaw = rpc::find_flaw(identity.certificate, identity.certificate, rpc::Use::calling)) {
    fail(ErrorKind::bad_input, file.string(), " cannot be used: ", *flaw);
  }
  return identity;
}

void check_pin(const rpc::Identity& certificate, int party,
               const std::array<rpc::Endpoint, kParties>& others) {
  if (certificate.party != party) {
    fail(ErrorKind::bad_input, "this certificate is ",
         certificate.party ? concat("party ", *certificate.party) : "a client", "'s, not party ", party,
         "'s");
  }
  if (certificate.is_authority) {
    fail(ErrorKind::bad_input,
         "this certificate is an authority's, and would vouch for others. Ask for one with CA:FALSE.");
  }
  for (const rpc::Endpoint& other : others) {
    const std::vector<rpc::Identity> pins = rpc::read_identities(other.trust);
    if (other.party == party ||
        std::ranges::count(pins, certificate.key_digest, &rpc::Identity::key_digest) == 0)
      continue;
    fail(ErrorKind::bad_input, "this certificate has the key of party ", other.party,
         ". Whoever is two parties can read every model and input.");
  }
}

void pin_party(TrustFolder& folder, int party, const rpc::Identity& certificate, const PinOptions& options) {
  const rpc::Trust& trust = folder.trust();
  if (folder.party() == party) {
    fail(ErrorKind::bad_input, "this folder is party ", party, "'s own. It pins only the other two.");
  }
  check_pin(certificate, party, trust.parties);
  check_not_revoked(trust.roster, certificate);
  if (folder.party()) check_own_key(trust, certificate);
  const rpc::Address address = options.address.value_or(trust.parties.at(party).address);
  for (const rpc::Endpoint& other : trust.parties) {
    if (other.party != party && other.address == address)
      fail(ErrorKind::bad_input, address.text(), " is the address of party ", other.party);
  }
  folder.write_endpoint(
      {party, address,
       (options.replace ? "" : live_pins(trust, party, certificate)) + certificate.certificate});
}

void admit_client(TrustFolder& folder, const rpc::Identity& certificate, const std::set<std::string>& roles,
                  bool same_identity) {
  if (certificate.party) {
    fail(ErrorKind::bad_input, "this certificate is party ", *certificate.party,
         "'s, and a party has no role. Use `tercet operator pin`.");
  }
  if (certificate.name.empty())
    fail(ErrorKind::bad_input, "this certificate has no common name, which records and budgets belong to");
  if (certificate.name.size() > rpc::kLongestName)
    fail(ErrorKind::bad_input, "this certificate's name has more than ", rpc::kLongestName, " bytes");
  check_own_key(folder.trust(), certificate);
  rpc::Roster roster = folder.trust().roster;
  check_not_revoked(roster, certificate);
  if (!same_identity && !roster.clients.contains(certificate.fingerprint) &&
      is_taken(folder, certificate.name)) {
    fail(ErrorKind::bad_input, "the name \"", certificate.name,
         "\" is taken, and this certificate would get its records and ",
         "budgets. If it is the same client's new key, add --same-identity. If not, it needs another name.");
  }
  roster.clients[certificate.fingerprint] = {certificate.name, roles, certificate.key_digest,
                                             certificate.expiry};
  folder.write_roster(roster);
}

rpc::Identity find_certificate(const TrustFolder& folder, const std::string& fingerprint) {
  const rpc::Trust& trust = folder.trust();
  if (const auto found = trust.roster.clients.find(fingerprint); found != trust.roster.clients.end()) {
    return {.name = found->second.name, .fingerprint = fingerprint, .key_digest = found->second.key_digest};
  }
  std::string listed = trust.client_trust;
  for (const rpc::Endpoint& party : trust.parties) listed += party.trust;
  for (const rpc::Identity& each : rpc::read_identities(listed)) {
    if (each.fingerprint == fingerprint) return each;
  }
  fail(ErrorKind::bad_input,
       "no certificate that is pinned or admitted here has that fingerprint: see `tercet operator list`. ",
       "For one that an authority signed, give --certificate or --name.");
}

void revoke_key(TrustFolder& folder, const rpc::Identity& certificate) {
  if (certificate.key_digest == rpc::read_identity(folder.trust().credentials.certificate).key_digest) {
    fail(ErrorKind::bad_input, "that is this party's own key. Rotate it, and have the other two revoke it.");
  }
  if (certificate.is_authority && !certificate.party && certificate.roles.empty() &&
      !folder.trust().roster.clients.contains(certificate.fingerprint)) {
    fail(ErrorKind::bad_input,
         "that is an authority, and revoking it would not shut out those that it has signed. Take it out of "
         "the trust files.");
  }
  rpc::Roster roster = folder.trust().roster;
  std::string name = certificate.name.empty() || certificate.name.size() > rpc::kLongestName
                         ? "(no name)"
                         : certificate.name;
  for (const auto& [fingerprint, client] : roster.clients) {
    if (client.key_digest == certificate.key_digest) name = client.name;  // Which so stays taken.
  }
  std::erase_if(roster.clients,
                [&](const auto& each) { return each.second.key_digest == certificate.key_digest; });
  roster.revoked.keys.emplace(certificate.key_digest, name);
  folder.write_roster(roster);
}

void revoke_name(TrustFolder& folder, const std::string& name) {
  if (name.starts_with("party ") && !is_listed(folder.trust(), name)) {
    fail(ErrorKind::bad_input,
         "--name revokes only clients. For a party, give --fingerprint or --certificate.");
  }
  if (name.empty() || (!is_taken(folder, name) && !trusts_an_authority(folder))) {
    fail(ErrorKind::bad_input, "no client here is called \"", name, "\": see `tercet operator list`");
  }
  rpc::Roster roster = folder.trust().roster;
  for (const auto& [fingerprint, client] : roster.clients) {
    if (client.name == name) roster.revoked.keys[client.key_digest] = name;
  }
  std::erase_if(roster.clients,
                [&](const auto& each) { return roster.revoked.keys.contains(each.second.key_digest); });
  if (!folder.trust().client_trust.empty()) roster.revoked.names.insert(name);
  folder.write_roster(roster);
}

bool trusts_an_authority(const TrustFolder& folder) {
  return std::ranges::any_of(rpc::read_identities(folder.trust().client_trust), &rpc::Identity::is_authority);
}

}  // namespace tercet
