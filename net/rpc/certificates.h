#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace tercet::rpc {

/// A certificate and its private key, both PEM.
struct Credentials {
  std::string certificate;
  std::string key;
};

/// Who a certificate says its holder is: a party, or a client with roles, never both.
struct Identity {
  std::string name;             ///< The common name. Records and budgets belong to it.
  std::optional<int> party;     ///< From the DNS name that party_host_name() gives.
  std::set<std::string> roles;  ///< From URIs "tercet:role:NAME".
  std::string fingerprint;      ///< SHA-256 of the certificate, in hexadecimal.
  std::string certificate;      ///< The certificate itself, as PEM.
};

/// The name by which TLS knows a party, wherever it runs.
std::string party_host_name(int party);

inline constexpr std::chrono::days kCertificateLifetime{5 * 365};

/// A new self-signed authority, with an ECDSA P-256 key.
Credentials make_authority();

/// A new ECDSA P-256 key, and a certificate for it that `authority` signs.
Credentials issue(const Credentials& authority, const Identity& identity,
                  std::chrono::days lifetime = kCertificateLifetime);

/// Throws bad_input, naming the file, unless the two belong together and the certificate is valid today.
Credentials load_credentials(const std::filesystem::path& certificate, const std::filesystem::path& key);

/// Throws bad_input unless the file holds at least one PEM certificate.
std::string load_trust(const std::filesystem::path& path);

/// What `certificate` claims. Believe it only after is_trusted().
Identity read_identity(const std::string& certificate);

/// Whether `certificate` is valid today, and is among those of `trust` or signed by one of them.
bool is_trusted(const std::string& certificate, const std::string& trust);

}  // namespace tercet::rpc
