#include "net/rpc/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "core/digest.h"
#include "core/error.h"
#include "core/files.h"
#include "core/secret.h"
#include "net/channel.h"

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
  if (parent) extensions.emplace_back(NID_authority_key_identifier, "keyid");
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
  std::string names = identity.party ? "DNS:" + party_host_name(*identity.party) : "";
  for (const std::string& role : identity.roles) {
    names += concat(names.empty() ? "" : ",", "URI:", kRolePrefix, role);
  }
  Extensions extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                           {NID_key_usage, "critical,digitalSignature"},
                           {NID_ext_key_usage, identity.party ? "serverAuth,clientAuth" : "clientAuth"}};
  if (!names.empty()) extensions.emplace_back(NID_subject_alt_name, names);
  return make(identity.name, std::move(extensions), lifetime, &authority);
}

Credentials load_credentials(const std::filesystem::path& certificate, const std::filesystem::path& key) {
  Credentials credentials = {read_file(certificate), read_file(key)};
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

std::string load_trust(const std::filesystem::path& path) {
  std::string trust = read_file(path) + '\n';
  parse_certificate(trust, path.string());
  return trust;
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
  return identity;
}

bool is_trusted(const std::string& certificate, const std::string& trust) {
  const Certificate parsed = parse_certificate(certificate);
  const Owned<X509_STORE, X509_STORE_free> store(X509_STORE_new());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  ensure(store && context, "OpenSSL is out of memory");
  for (const Certificate& each : parse_certificates(trust)) X509_STORE_add_cert(store.get(), each.get());
  const bool trusted = X509_STORE_CTX_init(context.get(), store.get(), parsed.get(), nullptr) == 1 &&
                       X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  return trusted;
}

}  // namespace tercet::rpc
