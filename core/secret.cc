#include "core/secret.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "core/error.h"

namespace tercet {

static_assert(std::endian::native == std::endian::little, "words are stored and sent little-endian");

void random_bytes(std::span<std::byte> bytes) {
  ensure(RAND_priv_bytes_ex(nullptr, reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), 0) == 1,
         "the system's random generator failed");
}

Key Key::random() {
  Key key;
  random_bytes(key.bytes_);
  return key;
}

Key::Key(std::span<const std::byte, kBytes> bytes) {
  std::copy(bytes.begin(), bytes.end(), bytes_.begin());
}

Key::~Key() {
  OPENSSL_cleanse(bytes_.data(), bytes_.size());
}

void fill_keystream(const Key& key, std::uint64_t stream, std::uint64_t first_block,
                    std::span<std::uint64_t> words) {
  static const EVP_CIPHER* const kCipher = EVP_CIPHER_fetch(nullptr, "ChaCha20", nullptr);
  alignas(64) static const std::array<unsigned char, 8192> kZeros{};

  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context(EVP_CIPHER_CTX_new(),
                                                                                EVP_CIPHER_CTX_free);
  const std::array<std::uint64_t, 2> position = {first_block, stream};
  ensure(
      context && EVP_EncryptInit_ex2(context.get(), kCipher,
                                     reinterpret_cast<const unsigned char*>(key.expose_secret().data()),
                                     reinterpret_cast<const unsigned char*>(position.data()), nullptr) == 1,
      "OpenSSL could not start ChaCha20");
  auto* out = reinterpret_cast<unsigned char*>(words.data());
  for (std::size_t done = 0; done < words.size_bytes(); done += kZeros.size()) {
    const int size = static_cast<int>(std::min(kZeros.size(), words.size_bytes() - done));
    int written = 0;
    ensure(
        EVP_EncryptUpdate(context.get(), out + done, &written, kZeros.data(), size) == 1 && written == size,
        "OpenSSL could not run ChaCha20");
  }
}

}  // namespace tercet
