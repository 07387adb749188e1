#include "api/trust/trust_dates.h"

#include <algorithm>
#include <map>

#include "core/error.h"

namespace tercet {

std::vector<Expiry> list_expiries(const rpc::Trust& trust, int party) {
  const rpc::Identity own = rpc::read_identity(trust.credentials.certificate);
  const rpc::Revoked& revoked = trust.roster.revoked;
  std::vector<Expiry> expiries = {{"own", own.fingerprint, own.expiry}};
  const auto add = [&](const std::string& pem, std::optional<int> peer) {
    for (const rpc::Identity& each : rpc::read_identities(pem)) {
      const bool listed = std::ranges::count(expiries, each.fingerprint, &Expiry::fingerprint) > 0;
      if (listed || revoked.keys.contains(each.key_digest)) continue;
      const bool vouches = each.is_authority && !each.party && each.roles.empty();
      const std::string holder = vouches ? "authority " + each.name
                                 : peer  ? concat("party ", *peer)
                                         : "client " + each.name;
      expiries.push_back({holder, each.fingerprint, each.expiry, !peer});
    }
  };
  for (int peer = 0; peer < kParties; ++peer) {
    if (peer != party) add(trust.parties.at(peer).trust, peer);
  }
  add(trust.client_trust, std::nullopt);
  for (const auto& [fingerprint, client] : trust.roster.clients) {
    if (!revoked.keys.contains(client.key_digest))
      expiries.push_back({"client " + client.name, fingerprint, client.expiry, true});
  }
  return expiries;
}

std::optional<std::string> expiry_warning(std::chrono::sys_seconds time) {
  constexpr std::chrono::days kNotice(30);
  const auto left = time - std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  if (left > kNotice) return std::nullopt;
  if (left.count() <= 0) return "expired on " + rpc::date_text(time);
  const auto days = std::chrono::ceil<std::chrono::days>(left).count();
  return concat("expires on ", rpc::date_text(time), ", within ", days, days == 1 ? " day" : " days");
}

void CertificateDates::update(const rpc::Trust& trust) {
  std::map<std::string, Expiry> latest;
  for (const Expiry& each : list_expiries(trust, party_)) {
    Expiry& kept = latest.try_emplace(each.holder, each).first->second;
    if (each.time > kept.time) kept = each;
  }
  const std::lock_guard lock(mutex_);
  expiries_.clear();
  for (const auto& [holder, expiry] : latest) expiries_.push_back(expiry);
}

std::vector<Expiry> CertificateDates::expiries() const {
  const std::lock_guard lock(mutex_);
  return expiries_;
}

}  // namespace tercet
