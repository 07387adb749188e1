#include "net/rpc/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <iomanip>
#include <memory>
#include <vector>

#include "core/digest.h"
#include "core/error.h"
#include "core/secret.h"
#include "core/small_file.h"
#include "net/channel.h"
#include "net/rpc/signature.h"

namespace tercet::rpc {
namespace {

template <auto Free>
struct Freer {
  void operator()(auto* object) const { Free(object); }
};
template <class Object, auto Free>
using Owned = std::unique_ptr<Object, Freer<Free>>;

using Certificate = Owned<X509, X509_free>;
using PrivateKey = Owned<EVP_PKEY, EVP_PKEY_free>;
using Memory = Owned<BIO, BIO_free>;

constexpr std::string_view kRolePrefix = "tercet:role:";

void check(bool succeeded) {
  ensure(succeeded, "OpenSSL could not make a certificate");
}

Memory reader(const std::string& text) {
  return Memory(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::vector<Certificate> parse_certificates(const std::string& pem) {
  const Memory input = reader(pem);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr))
    certificates.emplace_back(next);
  ERR_clear_error();  // Reaching the end counts as an error, which TLS on this thread would trip over.
  return certificates;
}

Certificate parse_certificate(const std::string& pem, const std::string& source = "the text") {
  std::vector<Certificate> certificates = parse_certificates(pem);
  if (certificates.empty()) fail(ErrorKind::bad_input, source, " holds no PEM certificate");
  return std::move(certificates.front());
}

PrivateKey parse_key(const std::string& pem) {
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  PrivateKey key(PEM_read_bio_PrivateKey(reader(pem).get(), nullptr, no_passphrase, nullptr));
  ERR_clear_error();
  return key;
}

template <class Write>
std::string to_pem(Write write) {
  const Memory output(BIO_new(BIO_s_mem()));
  check(output && write(output.get()) == 1);
  char* text = nullptr;
  const long size = BIO_get_mem_data(output.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

std::string to_text(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<std::size_t>(ASN1_STRING_length(text))};
}

/// The whole of it, as UTF-8 however it is encoded, since records and budgets belong to it.
std::string common_name(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return {};
  unsigned char* text = nullptr;
  const int size = ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  std::string name(text, text + std::max(size, 0));
  OPENSSL_free(text);
  ERR_clear_error();
  return name;
}

std::string key_digest(const X509* certificate) {
  Digest digest{};
  ensure(X509_pubkey_digest(certificate, EVP_sha256(), reinterpret_cast<unsigned char*>(digest.data()),
                            nullptr) == 1,
         "OpenSSL could not hash a key");
  return to_hex(digest);
}

/// 1970 if the date is malformed.
std::chrono::sys_seconds expiry(const X509* certificate) {
  std::tm time{};
  const bool read = ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &time) == 1;
  return std::chrono::sys_seconds(std::chrono::seconds(read ? timegm(&time) : 0));
}

std::string describe_flaw(int code) {
  switch (code) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return "it has expired, or its authority has";
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "it is not valid yet, so a clock may be wrong";
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
      return "it is neither pinned nor admitted";
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
      return "no trusted authority signed it";
    default:
      return X509_verify_cert_error_string(code);
  }
}

/// A compressed point would give a known key a second digest.
bool has_odd_key(const X509* certificate) {
  const EVP_PKEY* key = X509_get0_pubkey(certificate);
  return key != nullptr && EVP_PKEY_is_a(key, "EC") == 1 &&
         !to_text(X509_get0_pubkey_bitstr(certificate))
              .starts_with(static_cast<char>(POINT_CONVERSION_UNCOMPRESSED));
}

void free_list(STACK_OF(X509) * list) {
  sk_X509_free(list);
}

using Extensions = std::vector<std::pair<int, std::string>>;

/// Self-signed when there is no authority.
Credentials make(const std::string& name, Extensions extensions, std::chrono::days lifetime,
                 const Credentials* authority) {
  const PrivateKey key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Certificate owner(X509_new());
  X509* made = owner.get();
  const Certificate parent = authority != nullptr ? parse_certificate(authority->certificate) : nullptr;
  const PrivateKey parent_key = authority != nullptr ? parse_key(authority->key) : nullptr;
  X509* issuer = parent ? parent.get() : made;
  std::uint64_t serial = 0;
  random_bytes(std::as_writable_bytes(std::span(&serial, 1)));

  check(key && owner && X509_set_version(made, X509_VERSION_3) == 1 && X509_set_pubkey(made, key.get()) == 1);
  check(ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) == 1);
  // Valid since yesterday, for hosts whose clocks are behind.
  check(X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, nullptr) != nullptr);
  check(X509_time_adj_ex(X509_getm_notAfter(made), static_cast<int>(lifetime.count()), 0, nullptr) !=
        nullptr);
  check(X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_UTF8,
                                   reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1);
  check(X509_set_issuer_name(made, X509_get_subject_name(issuer)) == 1);

  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  // Without this, OpenSSL takes two self-signed certificates of one name in a trust file for each other.
  extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    check(extension && X509_add_ext(made, extension.get(), -1) == 1);
  }
  check(X509_sign(made, parent ? parent_key.get() : key.get(), EVP_sha256()) > 0);

  return {to_pem([&](BIO* output) { return PEM_write_bio_X509(output, made); }), to_pem([&](BIO* output) {
            return PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

Extensions holder_extensions(const Identity& identity) {
  std::string names = identity.party ? "DNS:" + party_host_name(*identity.party) : "";
  for (const std::string& role : identity.roles) {
    names += concat(names.empty() ? "" : ",", "URI:", kRolePrefix, role);
  }
  Extensions extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                           {NID_key_usage, "critical,digitalSignature"},
                           {NID_ext_key_usage, identity.party ? "serverAuth,clientAuth" : "clientAuth"}};
  if (!names.empty()) extensions.emplace_back(NID_subject_alt_name, names);
  return extensions;
}

Credentials load_pair(const std::filesystem::path& certificate, const std::filesystem::path& key) {
  Credentials credentials = {read_small_file(certificate, kMostTrustMebibytes),
                             read_small_file(key, kMostTrustMebibytes)};
  const Certificate parsed = parse_certificate(credentials.certificate, certificate.string());
  const PrivateKey parsed_key = parse_key(credentials.key);
  if (!parsed_key) fail(ErrorKind::bad_input, key.string(), " holds no PEM private key without a passphrase");
  if (X509_check_private_key(parsed.get(), parsed_key.get()) != 1) {
    ERR_clear_error();
    fail(ErrorKind::bad_input, key.string(), " is not the key of ", certificate.string());
  }
  if (X509_cmp_current_time(X509_get0_notAfter(parsed.get())) <= 0) {
    fail(ErrorKind::bad_input, certificate.string(), " has expired. Have a new certificate issued.");
  }
  if (X509_cmp_current_time(X509_get0_notBefore(parsed.get())) >= 0) {
    fail(ErrorKind::bad_input, certificate.string(), " is not valid yet. Check this machine's clock.");
  }
  return credentials;
}

}  // namespace

std::string party_host_name(int party) {
  return concat("party", party, ".tercet.invalid");
}

Credentials make_authority() {
  // Distinct names let the authorities of several clusters share a trust file.
  std::array<std::byte, 8> tag{};
  random_bytes(tag);
  return make(
      "Tercet authority " + to_hex(tag),
      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"}, {NID_key_usage, "critical,keyCertSign"}},
      2 * kCertificateLifetime, nullptr);
}

Credentials issue(const Credentials& authority, const Identity& identity, std::chrono::days lifetime) {
  return make(identity.name, holder_extensions(identity), lifetime, &authority);
}

Credentials self_sign(const Identity& identity, std::chrono::days lifetime) {
  return make(identity.name, holder_extensions(identity), lifetime, nullptr);
}

std::filesystem::path next_file(const std::filesystem::path& file) {
  return file.parent_path() / concat(file.stem().string(), ".next", file.extension().string());
}

Credentials load_credentials(const std::filesystem::path& certificate, const std::filesystem::path& key) {
  // A rotation may go on between any two of these reads. Pipes can be read only once.
  for (const std::filesystem::path& each : {certificate, next_file(certificate)}) {
    try {
      return load_pair(each, key);
    } catch (const Error&) {
      std::error_code ignored;
      if (!is_regular_file(certificate, ignored) || !is_regular_file(key, ignored)) throw;
    }
  }
  return load_pair(certificate, key);
}

std::string load_trust(const std::filesystem::path& path) {
  std::string trust = read_small_file(path, kMostTrustMebibytes) + '\n';
  parse_certificate(trust, path.string());
  return trust;
}

std::vector<Identity> read_identities(const std::string& pem) {
  std::vector<Identity> identities;
  for (const Certificate& each : parse_certificates(pem)) {
    identities.push_back(
        read_identity(to_pem([&](BIO* output) { return PEM_write_bio_X509(output, each.get()); })));
  }
  return identities;
}

bool is_cut_short(const std::string& pem) {
  constexpr std::string_view kStart = "-----BEGIN CERT";
  std::size_t begun = 0;
  for (std::size_t at = pem.find(kStart); at != std::string::npos; at = pem.find(kStart, at + 1)) ++begun;
  return begun > parse_certificates(pem).size();
}

Identity read_identity(const std::string& certificate) {
  const Certificate parsed = parse_certificate(certificate);
  Identity identity;
  identity.certificate = certificate;

  identity.name = common_name(parsed.get());
  std::replace_if(
      identity.name.begin(), identity.name.end(), [](unsigned char c) { return c < ' '; }, '?');

  Digest digest{};
  ensure(
      X509_digest(parsed.get(), EVP_sha256(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1,
      "OpenSSL could not hash a certificate");
  identity.fingerprint = to_hex(digest);
  identity.key_digest = key_digest(parsed.get());
  identity.expiry = expiry(parsed.get());
  identity.is_authority = X509_check_ca(parsed.get()) != 0;

  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(parsed.get(), NID_subject_alt_name, nullptr, nullptr)));
  for (int index = 0; index < sk_GENERAL_NAME_num(names.get()); ++index) {
    const GENERAL_NAME* each = sk_GENERAL_NAME_value(names.get(), index);
    if (each->type != GEN_DNS && each->type != GEN_URI) continue;
    const std::string text = to_text(each->d.ia5);
    if (each->type == GEN_URI && text.starts_with(kRolePrefix)) {
      identity.roles.insert(text.substr(kRolePrefix.size()));
    }
    for (int party = 0; party < kParties; ++party) {
      if (each->type == GEN_DNS && text == party_host_name(party)) identity.party = party;
    }
  }
  if (identity.party) identity.roles.clear();
  ERR_clear_error();
  return identity;
}

bool is_trusted(const std::string& certificate, const std::string& trust) {
  return !find_flaw(certificate, trust, Use::any);
}

std::optional<std::string> find_flaw(const std::string& certificate, const std::string& trust, Use use) {
  constexpr int kStrength = 2;  // 112 bits, as in TLS itself.
  const std::vector<Certificate> chain = parse_certificates(certificate);
  if (chain.empty()) return "it is not a certificate";
  X509* own = chain.front().get();
  if (has_odd_key(own)) return "its key is a compressed point";
  const Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  const Owned<STACK_OF(X509), free_list> links(sk_X509_new_null());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  ensure(store && links && context, "OpenSSL is out of memory");
  for (const Certificate& each : chain) sk_X509_push(links.get(), each.get());

  const std::vector<Certificate> anchors = parse_certificates(trust);
  const auto is_own = [&](const Certificate& each) { return X509_cmp(each.get(), own) == 0; };
  const bool pinned = std::ranges::any_of(anchors, is_own);
  for (const Certificate& each : anchors) {
    if (!pinned || is_own(each)) X509_STORE_add_cert(store.get(), each.get());
  }
  if (pinned) X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN);
  if (use != Use::any) {
    X509_STORE_set_purpose(store.get(),
                           use == Use::calling ? X509_PURPOSE_SSL_CLIENT : X509_PURPOSE_SSL_SERVER);
  }
  X509_VERIFY_PARAM_set_auth_level(X509_STORE_get0_param(store.get()), kStrength);

  const bool trusted =
      X509_STORE_CTX_init(context.get(), store.get(), own, pinned ? nullptr : links.get()) == 1 &&
      X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  if (trusted) return std::nullopt;
  return describe_flaw(X509_STORE_CTX_get_error(context.get()));
}

bool is_self_signed(const std::string& certificate) {
  const bool signs_itself =
      X509_self_signed(parse_certificate(certificate).get(), /*verify_signature=*/1) == 1;
  ERR_clear_error();
  return signs_itself;
}

std::string date_text(std::chrono::sys_seconds time) {
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm parts{};
  if (gmtime_r(&seconds, &parts) == nullptr) return "an impossible date";
  // %F would not pad the year, and TOML needs four digits.
  return concat(std::setfill('0'), std::setw(4), parts.tm_year + 1900, std::put_time(&parts, "-%m-%d"));
}

}  // namespace tercet::rpc
