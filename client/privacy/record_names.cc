#include "client/privacy/record_names.h"

#include <utf8proc.h>

#include <cstdlib>
#include <map>

#include "api/privacy_wire.h"
#include "client/cluster/keyed_hash.h"
#include "core/error.h"

namespace tercet {
namespace {

// These sizes leave Base64 without padding.
constexpr std::size_t kBlockBytes = 66;
constexpr std::size_t kCheckBytes = 12;

/// Encrypts or decrypts, under a keystream that serves this tag alone.
std::string mask(const Key& key, std::string_view tag, std::string text) {
  const std::string seed = keyed_hash(key, {"mask", tag});
  std::vector<std::uint64_t> words(text.size() / sizeof(std::uint64_t) + 1);
  fill_keystream(Key(std::as_bytes(std::span(seed)).first<Key::kBytes>()), 0, 0, words);
  const auto* pad = reinterpret_cast<const char*>(words.data());
  for (std::size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(text[i] ^ pad[i]);
  return text;
}

/// The naming part of a keyed id: a keyed hash of `id`, and `id` itself, padded and encrypted.
std::string conceal(const Key& key, std::string id) {
  const std::string tag = keyed_hash(key, {"id", id}).substr(0, kTagBytes);
  id.resize((id.size() + kBlockBytes - 1) / kBlockBytes * kBlockBytes, '\0');
  return concat(kKeyedPrefix, to_base64(tag + mask(key, tag, id)), '.');
}

std::string content_hash(const Key& key, std::string_view purpose, const sdk::Contribution& each) {
  return keyed_hash(key, {purpose, each.id, composed(each.subject), each.record.text,
                          each.record.pair ? "pair" : "", each.record.pair.value_or("")});
}

}  // namespace

std::string composed(const std::string& subject) {
  if (subject.empty()) return subject;
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> result(
      utf8proc_NFC(reinterpret_cast<const utf8proc_uint8_t*>(subject.c_str())), std::free);
  // One that is not UTF-8 is refused by whoever checks it.
  return result ? reinterpret_cast<const char*>(result.get()) : subject;
}

const Key& RecordNames::own() const {
  if (!keys_.own) fail(ErrorKind::cheating, "the parties gave no key for this collection's ids");
  return *keys_.own;
}

std::vector<Key> RecordNames::all() const {
  std::vector<Key> keys = keys_.others;
  if (keys_.own) keys.push_back(*keys_.own);
  return keys;
}

std::vector<std::string> RecordNames::derive(const std::vector<sdk::Contribution>& records) const {
  std::map<std::string, std::size_t> occurrences;
  std::vector<std::string> ids;
  for (const sdk::Contribution& each : records) {
    const std::string content = content_hash(own(), "content", {each.record, "", each.subject});
    const std::string hash = keyed_hash(own(), {"derived", content, std::to_string(occurrences[content]++)});
    ids.push_back(to_hex(std::as_bytes(std::span(hash)).first(16)));
  }
  return ids;
}

RecordName RecordNames::to_add(const sdk::Contribution& record) const {
  const std::string subject = composed(record.subject);
  if (keys_.clear_ids.contains(record.id)) return {record.id, subject};
  const std::string check = content_hash(own(), "check", record).substr(0, kCheckBytes);
  return {conceal(own(), record.id) + to_base64(check), subject};
}

std::vector<std::string> RecordNames::to_remove(const std::vector<std::string>& ids, bool anyones) const {
  // An id that may be a hidden one is sent in the clear only on request.
  const bool others_clear = keys_.others_have_clear_ids && (anyones || !keys_.anyone_has_one);
  std::vector<std::string> stored;
  for (const std::string& id : ids) {
    if (is_keyed(id) || keys_.clear_ids.contains(id) || others_clear) stored.push_back(id);
    if (is_keyed(id)) continue;
    if (keys_.own) stored.push_back(conceal(*keys_.own, id));
    if (!anyones) continue;
    for (const Key& key : keys_.others) stored.push_back(conceal(key, id));
  }
  return stored;
}

std::string RecordNames::reveal(const std::string& stored) const {
  const std::string_view name = naming_part(stored);
  if (!is_keyed(stored)) return stored;
  const std::string bytes =
      from_base64(name.substr(kKeyedPrefix.size(), name.size() - kKeyedPrefix.size() - 1));
  if (bytes.size() <= kTagBytes) return stored;
  for (const Key& key : all()) {
    std::string id = mask(key, std::string_view(bytes).substr(0, kTagBytes), bytes.substr(kTagBytes));
    id.erase(id.find_last_not_of('\0') + 1);
    if (conceal(key, id) != name) continue;
    try {
      check_label(id, "an id");
      return id;
    } catch (const Error&) {
      break;  // Another contributor may have encrypted any bytes.
    }
  }
  return stored;
}

}  // namespace tercet
