#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tercet::rpc {

/// A certificate and its private key, both PEM.
struct Credentials {
  std::string certificate;
  std::string key;

  bool operator==(const Credentials&) const = default;
};

/// Who a certificate says its holder is: a party, or a client with roles, never both.
struct Identity {
  std::string name;             ///< The common name. Records and budgets belong to it.
  std::optional<int> party;     ///< From the DNS name that party_host_name() gives.
  std::set<std::string> roles;  ///< From URIs "tercet:role:NAME".
  std::string fingerprint;      ///< SHA-256 of the certificate, in hexadecimal.
  std::string certificate;      ///< The certificate itself, as PEM.
  std::string key_digest;       ///< SHA-256 of its public key, in hexadecimal.
  std::chrono::sys_seconds expiry;
  bool is_authority = false;  ///< In a trust file, it would vouch for what it signs.
};

/// Of a common name in X.509.
inline constexpr std::size_t kLongestName = 64;

/// Of a file of keys or certificates.
inline constexpr int kMostTrustMebibytes = 16;

/// The name by which TLS knows a party, wherever it runs.
std::string party_host_name(int party);

inline constexpr std::chrono::days kCertificateLifetime{5 * 365};

/// A new self-signed authority, with an ECDSA P-256 key.
Credentials make_authority();

/// A new ECDSA P-256 key, and a certificate for it that `authority` signs.
Credentials issue(const Credentials& authority, const Identity& identity,
                  std::chrono::days lifetime = kCertificateLifetime);

/// A new ECDSA P-256 key, and a certificate that it signs itself and that can vouch for no other.
Credentials self_sign(const Identity& identity, std::chrono::days lifetime);

/// Where a key or a certificate waits for a rotation: party.crt gives party.next.crt.
std::filesystem::path next_file(const std::filesystem::path& file);

/// Throws bad_input, naming the file, unless the two belong together and the certificate is valid today. A
/// rotation moves the key first, so the next certificate counts if the key is its.
Credentials load_credentials(const std::filesystem::path& certificate, const std::filesystem::path& key);

/// Throws bad_input unless the file holds at least one PEM certificate.
std::string load_trust(const std::filesystem::path& path);

/// What each certificate in `pem` claims, up to the first that is damaged.
std::vector<Identity> read_identities(const std::string& pem);

/// Whether `pem` has the start of a certificate that cannot be read.
bool is_cut_short(const std::string& pem);

/// What `certificate` claims. Believe it only after is_trusted().
Identity read_identity(const std::string& certificate);

/// Whether `certificate` is valid today, and is among those of `trust` or signed by one of them.
bool is_trusted(const std::string& certificate, const std::string& trust);

enum class Use { any, calling, serving };

/// Why is_trusted() says no, such as "it has expired", or why the certificate is not for that use. Others in
/// `certificate` after the first may link it to an authority.
std::optional<std::string> find_flaw(const std::string& certificate, const std::string& trust, Use use);

/// Such as "2031-05-17".
std::string date_text(std::chrono::sys_seconds time);

}  // namespace tercet::rpc
