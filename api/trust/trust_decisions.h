#pragma once

// What an operator or a client decides about others' certificates. All of these throw bad_input, and then
// have changed nothing.

#include <set>

#include "api/trust/trust_folder.h"

namespace tercet {

/// The one certificate in `file`.
rpc::Identity read_certificate(const std::filesystem::path& file);

/// The same, if it is valid today and has the fingerprint that its holder gave by another way.
rpc::Identity read_confirmed(const std::filesystem::path& file, const std::string& fingerprint);

/// Whether `certificate` may be pinned for `party`, beside `others`.
void check_pin(const rpc::Identity& certificate, int party,
               const std::array<rpc::Endpoint, kParties>& others);

struct PinOptions {
  std::optional<rpc::Address> address;
  bool replace = false;  ///< Drops all that was trusted for that party.
};

void pin_party(TrustFolder& folder, int party, const rpc::Identity& certificate, const PinOptions& options);

/// Admitting a certificate again changes its roles. One whose name another certificate has, or had, gets that
/// name's records and budgets, and so needs `same_identity`.
void admit_client(TrustFolder& folder, const rpc::Identity& certificate, const std::set<std::string>& roles,
                  bool same_identity);

/// A certificate that is pinned, admitted or listed in `client_trust`.
rpc::Identity find_certificate(const TrustFolder& folder, const std::string& fingerprint);

/// Shuts out every certificate for this key, for good.
void revoke_key(TrustFolder& folder, const rpc::Identity& certificate);

/// Revokes the keys of the admitted clients of this name, and stops `client_trust` from vouching for it.
void revoke_name(TrustFolder& folder, const std::string& name);

/// Whether `client_trust` has an authority, which may have given out any name.
bool trusts_an_authority(const TrustFolder& folder);

}  // namespace tercet
