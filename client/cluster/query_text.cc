#include "client/cluster/query_text.h"

#include <bit>

#include "api/wire.h"
#include "client/encode/batching.h"
#include "core/digest.h"

namespace tercet {

std::array<v1::ReleaseRequest, kParties> share_query(v1::ReleaseRequest request, const privacy::Query& query,
                                                     const ModelCard& card, const ClientConfig& client) {
  if (query.statistic != privacy::Statistic::attention || query.is_public) return {request, request, request};
  TokenBatch text = one_record(query.query_ids);
  check_batch(card, Task::embed, text);
  // With the request id in it, equal queries have unrelated hashes.
  const std::string& id = request.request_id().empty() ? request.call().session() : request.request_id();
  const auto hash = std::bit_cast<std::array<std::int32_t, 8>>(
      Sha256()
          .add(concat("tercet query text 1 ", client.credentials.key, id.size(), ':', id))
          .add(std::as_bytes(std::span(query.query_ids)))
          .finish());
  request.mutable_query()->mutable_query_ids()->Assign(hash.begin(), hash.end());
  text.tokens = bucket_for(text.tokens, card.config.max_tokens);
  text.ids.resize(text.tokens);
  text.type_ids.resize(text.tokens);
  std::array requests = {request, request, request};
  const std::array<BatchShare, kParties> shares = share_batch(text);
  for (int party = 0; party < kParties; ++party)
    write_input(shares.at(party), *requests.at(party).mutable_text());
  return requests;
}

}  // namespace tercet
