#pragma once

// What a collection's ids and subjects are hashed and spelt with. docs/formats.md has the forms, which never
// change.

#include "client/cluster/privacy_calls.h"

namespace tercet {

/// How much of its hash stands for an id or a subject.
inline constexpr std::size_t kTagBytes = 18;

/// HMAC-SHA-256 of the fields, each as LENGTH:TEXT.
std::string keyed_hash(const Key& key, std::initializer_list<std::string_view> fields);

std::string to_base64(std::string_view bytes);

/// Empty if it is not Base64.
std::string from_base64(std::string_view text);

/// What the parties store for a subject. A collection has no `key` only while it holds records from before
/// there were any, which the cap must match.
std::string hash_subject(const RemoteCollection& collection, const std::optional<Key>& key,
                         const std::string& subject);

}  // namespace tercet
