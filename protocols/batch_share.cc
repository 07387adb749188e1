#include "protocols/batch_share.h"

#include "core/error.h"
#include "core/fixed_point.h"
#include "core/portable.h"

namespace tercet {

std::array<BatchShare, 3> share_batch(const TokenBatch& batch) {
  check_sizes(batch);
  std::vector<Word> secret(batch.ids.begin(), batch.ids.end());
  secret.insert(secret.end(), batch.type_ids.begin(), batch.type_ids.end());
  secret.insert(secret.end(), batch.lengths.begin(), batch.lengths.end());
  auto [first, second, third] = share_replicated(secret);
  return {{{batch.records, batch.tokens, std::move(first)},
           {batch.records, batch.tokens, std::move(second)},
           {batch.records, batch.tokens, std::move(third)}}};
}

std::vector<float> reconstruct(const std::array<ResultShare, 3>& shares) {
  const auto& [bits, fraction, words] = shares[0];
  for (const ResultShare& share : shares) {
    if (share.bits != bits || share.fraction != fraction || share.words.size() != words.size() || bits < 1 ||
        bits > 64 || fraction < 0 || fraction > 63) {
      fail(ErrorKind::cheating, "the parties' shares of a result differ in size or format");
    }
  }
  std::vector<float> result(words.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    const Word sum = words[i] + shares[1].words[i] + shares[2].words[i];
    result[i] = static_cast<float>(from_fixed(to_signed(sum, bits), fraction));
  }
  return result;
}

}  // namespace tercet
