#include "protocols/batch_share.h"

#include "core/error.h"
#include "core/fixed_point.h"
#include "core/portable.h"

namespace tercet {
namespace {

std::vector<Word> words_of(const TokenBatch& batch) {
  check_sizes(batch);
  std::vector<Word> words(batch.ids.begin(), batch.ids.end());
  words.insert(words.end(), batch.type_ids.begin(), batch.type_ids.end());
  words.insert(words.end(), batch.lengths.begin(), batch.lengths.end());
  return words;
}

}  // namespace

std::string BatchShare::shape() const {
  return concat(records, " ", tokens, pooled_from > 0 ? concat("-", pooled_from) : "");
}

std::array<BatchShare, 3> share_batch(const TokenBatch& batch) {
  auto [first, second, third] = share_replicated(words_of(batch));
  return {{{batch.records, batch.tokens, std::move(first), batch.pooled_from},
           {batch.records, batch.tokens, std::move(second), batch.pooled_from},
           {batch.records, batch.tokens, std::move(third), batch.pooled_from}}};
}

BatchShare public_batch(const TokenBatch& batch, int party) {
  // The middle component is the batch, and the other two are zeros.
  const Component middle = {.words = words_of(batch)};
  const Component zeros = {.words = std::vector<Word>(middle.words.size())};
  return {batch.records,
          batch.tokens,
          {party == 1 ? middle : zeros, party == 0 ? middle : zeros},
          batch.pooled_from};
}

std::array<ResultShare, 3> compare_copies(std::array<ResultShare, 3> shares, Protocol protocol) {
  if (result_copies(protocol) == 1) return shares;
  const std::size_t size = shares[0].words.size() / 2;
  for (const ResultShare& share : shares) {
    if (share.words.size() != 2 * size)
      fail(ErrorKind::cheating, "the parties' shares of a result differ in size");
  }
  for (std::size_t party = 0; party < 3; ++party) {
    const std::size_t next = (party + 1) % 3;
    if (!std::ranges::equal(std::span(shares.at(party).words).last(size),
                            std::span(shares.at(next).words).first(size))) {
      fail(ErrorKind::cheating, "parties ", party, " and ", next,
           " sent different copies of a share of the result, so one of them is cheating. The result was "
           "discarded.");
    }
  }
  for (ResultShare& share : shares) share.words.resize(size);
  return shares;
}

std::vector<std::int64_t> reconstruct_integers(const std::array<ResultShare, 3>& shares) {
  const auto& [bits, fraction, words] = shares[0];
  for (const ResultShare& share : shares) {
    if (share.bits != bits || share.fraction != fraction || share.words.size() != words.size() || bits < 1 ||
        bits > 64 || fraction < 0 || fraction > 63) {
      fail(ErrorKind::cheating, "the parties' shares of a result differ in size or format");
    }
  }
  std::vector<std::int64_t> sums(words.size());
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = to_signed(words[i] + shares[1].words[i] + shares[2].words[i], bits);
  return sums;
}

std::vector<float> reconstruct(const std::array<ResultShare, 3>& shares) {
  const std::vector<std::int64_t> sums = reconstruct_integers(shares);
  std::vector<float> result(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i)
    result[i] = static_cast<float>(from_fixed(sums[i], shares[0].fraction));
  return result;
}

}  // namespace tercet
