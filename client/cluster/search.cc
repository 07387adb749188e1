// Cluster's call that searches a collection.

#include "runtime/collect/search.h"

#include "client/cluster/collection_call.h"
#include "client/cluster/state.h"

namespace tercet {
namespace {

std::vector<std::string_view> confirmed_ids(const std::array<v1::SearchReply, kParties>& replies) {
  std::string_view list = replies[0].ids();
  const std::string digest = to_hex(Sha256().add(list).finish());
  if (std::ranges::count(replies, digest, &v1::SearchReply::ids_digest) != kParties)
    fail(ErrorKind::cheating, "the parties differ on the ids of the records that they searched");
  std::vector<std::string_view> ids;
  for (std::size_t end = 0; (end = list.find('\n')) != std::string_view::npos; list.remove_prefix(end + 1))
    ids.push_back(list.substr(0, end));
  return ids;
}

SearchResult search_once(const Connections& connections, const RemoteCollection& collection,
                         const TokenBatch& query, int matches) {
  const v1::CollectionCall call = call_for(collection.settings.name, collection.id, collection.protocol);
  const std::array<BatchShare, kParties> inputs = share_batch(query);
  std::array<v1::SearchRequest, kParties> requests;
  std::uint64_t own_bytes = 0;
  for (int party = 0; party < kParties; ++party) {
    v1::SearchRequest& request = requests.at(party);
    *request.mutable_call() = call;
    request.set_matches(matches);
    write_input(inputs.at(party), *request.mutable_query());
    own_bytes += input_bytes(request.query().input());
  }

  const auto replies = ask_all<v1::SearchReply>(connections, kSearchMethod, requests, collection.protocol);
  const std::vector<std::string_view> ids = confirmed_ids(replies);
  std::array<v1::RunReply, kParties> parts;
  std::array<ResultShare, kParties> shares;
  for (int party = 0; party < kParties; ++party) {
    const v1::RunReply& part = parts.at(party) = replies.at(party).result();
    shares.at(party) = {part.bits(), part.fraction(), {part.words().begin(), part.words().end()}};
    own_bytes += part.words_size() * sizeof(std::uint64_t) + replies.at(party).ids().size();
  }
  SearchResult result = {.records = ids.size(), .traffic = total_traffic(parts, own_bytes)};
  if (ids.empty()) return result;
  for (const Match& match : read_matches(compare_copies(shares, collection.protocol), ids.size(), matches))
    result.matches.emplace_back(ids[match.place], match.cosine);
  return result;
}

}  // namespace

SearchResult Cluster::search(const RemoteCollection& collection, const TokenBatch& query, int matches) const {
  check_search(collection.settings.layout, matches);
  check_batch(collection.card, Task::embed, query);
  const auto attempt = [&](const Connections& connections) {
    return search_once(connections, collection, query, matches);
  };
  return state_->watched(collection.protocol,
                         [&] { return state_->with_connections(collection.protocol, attempt); });
}

}  // namespace tercet
