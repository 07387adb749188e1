#include "core/digest.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "core/error.h"

namespace tercet {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  // EVP_sha256() would be looked up each time, which takes longer than hashing a short text.
  static const EVP_MD* const kDigest = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  ensure(context_ && kDigest != nullptr && EVP_DigestInit_ex(context_.get(), kDigest, nullptr) == 1,
         "OpenSSL could not start SHA-256");
}

Sha256& Sha256::add(std::span<const std::byte> bytes) {
  ensure(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1, "OpenSSL could not run SHA-256");
  return *this;
}

Digest Sha256::finish() {
  Digest digest{};
  ensure(EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr) == 1,
         "OpenSSL could not finish SHA-256");
  return digest;
}

Key derive_key(std::string_view purpose, const Key& key) {
  Digest bytes = Sha256().add(purpose).add(key.expose_secret()).finish();
  const Key derived(bytes);
  OPENSSL_cleanse(bytes.data(), bytes.size());
  return derived;
}

std::string to_hex(std::span<const std::byte> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const std::byte byte : bytes) {
    text += kDigits[std::to_integer<int>(byte) >> 4];
    text += kDigits[std::to_integer<int>(byte) & 15];
  }
  return text;
}

}  // namespace tercet
