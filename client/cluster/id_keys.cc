// Cluster's calls that fetch the keys for a collection's ids and subjects.

#include <algorithm>

#include "client/cluster/collection_call.h"
#include "client/cluster/state.h"

namespace tercet {
namespace {

using Replies = std::array<v1::IdKeysReply, kParties>;
using Words = google::protobuf::RepeatedField<std::uint64_t>;

/// Each component comes from both of its holders, so no party can alter a key.
std::vector<Key> join_keys(const Replies& replies, const Words& (v1::IdKeysReply::*field)() const) {
  constexpr int kKeyWords = Key::kBytes / sizeof(std::uint64_t);
  const int size = (replies[0].*field)().size() / 2;
  std::vector<std::uint64_t> sums(size);
  for (int party = 0; party < kParties; ++party) {
    const Words& own = (replies.at(party).*field)();
    const Words& next = (replies.at((party + 1) % kParties).*field)();
    if (size % kKeyWords != 0 || own.size() != 2 * size || next.size() != 2 * size ||
        !std::equal(own.begin() + size, own.end(), next.begin()))
      fail(ErrorKind::cheating, "the parties differ on a key of this collection");
    for (int i = 0; i < size; ++i) sums[i] += own[i];
  }
  std::vector<Key> keys;
  for (int first = 0; first < size; first += kKeyWords)
    keys.emplace_back(std::as_bytes(std::span(sums).subspan(first).first<kKeyWords>()));
  return keys;
}

/// The list that two parties give. One alone could have the client confirm its guess of an id.
const v1::IdKeysReply& seconded(const Replies& replies) {
  for (int party = 0; party < kParties; ++party) {
    if (std::ranges::equal(replies.at(party).ids(), replies.at((party + 1) % kParties).ids()))
      return replies.at(party);
  }
  fail(ErrorKind::refused, "no two parties list the same records of yours. See `tercet cluster status`.");
}

Replies fetch(Dialer& dialer, const RemoteCollection& collection, v1::IdKeysRequest request) {
  return dialer.with_connections(collection.protocol, [&](const Connections& connections) {
    *request.mutable_call() = call_for(collection.settings.name, collection.id, collection.protocol);
    return ask_all<v1::IdKeysReply>(connections, kGetIdKeysMethod, std::array{request, request, request},
                                    collection.protocol);
  });
}

std::optional<Key> own_key(const Replies& replies) {
  const std::vector<Key> keys = join_keys(replies, &v1::IdKeysReply::own);
  return keys.empty() ? std::nullopt : std::optional(keys.front());
}

}  // namespace

std::optional<Key> Cluster::subject_key(const RemoteCollection& collection, bool create) {
  if (collection.settings.layout.records_per_subject == 0) return std::nullopt;
  v1::IdKeysRequest request;
  request.set_create(create);
  request.set_of_subjects(true);
  return state_->watched(collection.protocol, [&] { return own_key(fetch(*state_, collection, request)); });
}

IdKeys Cluster::id_keys(const RemoteCollection& collection, bool create, bool with_keyed_ids) {
  v1::IdKeysRequest request;
  request.set_create(create);
  request.set_with_keyed_ids(with_keyed_ids);
  return state_->watched(collection.protocol, [&] {
    for (IdKeys keys;;) {
      const Replies replies = fetch(*state_, collection, request);
      const auto& page = seconded(replies).ids();
      for (const std::string& id : page) (is_keyed(id) ? keys.keyed_ids : keys.clear_ids).insert(id);
      if (static_cast<std::size_t>(page.size()) == kMostListedIds) {
        request.set_after(*page.rbegin());
        continue;
      }
      keys.own = own_key(replies);
      keys.others = join_keys(replies, &v1::IdKeysReply::others);
      keys.others_have_clear_ids =
          std::ranges::count(replies, true, &v1::IdKeysReply::others_have_clear_ids) > 1;
      keys.anyone_has_one = std::ranges::any_of(replies, &v1::IdKeysReply::has_keys);
      return keys;
    }
  });
}

}  // namespace tercet
