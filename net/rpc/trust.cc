#include "net/rpc/trust.h"

#include <algorithm>

#include "core/error.h"
#include "net/rpc/fault.h"

namespace tercet::rpc {
namespace {

constexpr std::size_t kMostRemembered = 4096;

/// An authority may expire before the certificates that it signed.
constexpr std::chrono::minutes kRememberedFor(1);

std::optional<std::string> caller_flaw(const Identity& identity, const Trust& trust) {
  const auto flaw_under = [&](const std::string& anchors) {
    return find_flaw(identity.certificate, anchors, Use::calling);
  };
  const Roster& roster = trust.roster;
  if (roster.revoked.keys.contains(identity.key_digest)) return "it is revoked";
  if (identity.party) {
    const bool as_self = identity.party == read_identity(trust.credentials.certificate).party;
    return flaw_under(as_self ? trust.credentials.certificate : trust.parties.at(*identity.party).trust);
  }
  if (roster.clients.contains(identity.fingerprint)) return flaw_under(identity.certificate);
  // Or its holder could alter the signature, and have the authority's roles in place of the operator's.
  const auto same_key = [&](const auto& each) { return each.second.key_digest == identity.key_digest; };
  if (std::ranges::any_of(roster.clients, same_key)) return "its key is admitted with another certificate";
  if (roster.revoked.names.contains(identity.name)) return "its name is revoked";
  return flaw_under(trust.client_trust);
}

}  // namespace

Endpoint Trust::endpoint(int party) const {
  Endpoint found = parties.at(party);
  for (const auto& [key, name] : roster.revoked.keys) found.revoked.insert(key);
  return found;
}

void vet_server(const std::string& certificate, const Endpoint& endpoint) {
  const Identity identity = read_identity(certificate);
  if (identity.party != endpoint.party) {
    throw LinkError(Fault::certificate, ErrorKind::refused,
                    concat(endpoint.text(), " has a certificate that is not party ", endpoint.party,
                           "'s. Check the order of the addresses in the configuration."));
  }
  const std::optional<std::string> flaw = endpoint.revoked.contains(identity.key_digest)
                                              ? "it is revoked"
                                              : find_flaw(certificate, endpoint.trust, Use::serving);
  if (!flaw) return;
  throw LinkError(
      Fault::certificate, ErrorKind::refused,
      concat(endpoint.text(), " has a certificate that is not trusted here: ", *flaw, ". Its fingerprint is ",
             identity.fingerprint, ". Ask that party's operator for its present certificate, and pin that."));
}

Identity vet_caller(const std::string& certificate, const Trust& trust) {
  Identity identity = read_identity(certificate);
  if (const std::optional<std::string> flaw = caller_flaw(identity, trust)) {
    fail(Reason::untrusted, "the certificate of \"", identity.name.substr(0, kLongestName), "\" (",
         identity.fingerprint, ") is not trusted for ",
         identity.party ? concat("party ", *identity.party) : "a client", ": ", *flaw);
  }
  const auto admitted = trust.roster.clients.find(identity.fingerprint);
  if (!identity.party && admitted != trust.roster.clients.end()) identity.roles = admitted->second.roles;
  return identity;
}

void Gate::update(Trust trust) {
  const std::lock_guard lock(mutex_);
  trust_ = std::make_shared<const Trust>(std::move(trust));
  vetted_.clear();
}

std::shared_ptr<const Trust> Gate::trust() const {
  const std::lock_guard lock(mutex_);
  return trust_;
}

Identity Gate::vet(const std::string& certificate) {
  const auto now = std::chrono::system_clock::now();
  std::unique_lock lock(mutex_);
  const auto known = vetted_.find(certificate);
  if (known != vetted_.end() && now < known->second.until) return known->second.identity;
  const std::shared_ptr<const Trust> trust = trust_;
  lock.unlock();  // Strangers' certificates must not hold up the calls of others.
  Identity identity = vet_caller(certificate, *trust);
  lock.lock();
  if (vetted_.size() >= kMostRemembered) vetted_.clear();
  const auto soon = std::chrono::floor<std::chrono::seconds>(now + kRememberedFor);
  if (trust == trust_) vetted_[certificate] = {identity, std::min(soon, identity.expiry)};
  return identity;
}

bool Gate::accepts(const std::string& certificate) try {
  vet(certificate);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace tercet::rpc
