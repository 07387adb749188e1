#include "client/cluster/keyed_hash.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "api/privacy_wire.h"
#include "core/error.h"

namespace tercet {
namespace {

const unsigned char* unsigned_data(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

std::string keyed_hash(const Key& key, std::initializer_list<std::string_view> fields) {
  std::string message;
  for (const std::string_view field : fields)
    message.append(std::to_string(field.size())).append(":").append(field);
  std::string hash(sizeof(Digest), '\0');
  ensure(HMAC(EVP_sha256(), key.expose_secret().data(), Key::kBytes, unsigned_data(message), message.size(),
              reinterpret_cast<unsigned char*>(hash.data()), nullptr) != nullptr,
         "an id could not be hashed");
  return hash;
}

std::string to_base64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), unsigned_data(bytes),
                              static_cast<int>(bytes.size())));
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  bytes.resize(std::max(0, EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                           unsigned_data(text), static_cast<int>(text.size()))));
  return bytes;
}

std::string hash_subject(const RemoteCollection& collection, const std::optional<Key>& key,
                         const std::string& subject) {
  if (subject.empty()) return {};
  if (key)
    return concat(kKeyedPrefix, to_base64(keyed_hash(*key, {"subject", subject}).substr(0, kTagBytes)));
  return to_hex(Sha256().add("tercet subject 1 ").add(collection.id).add(subject).finish());
}

}  // namespace tercet
