#include "party/collection/resharing.h"

namespace tercet::collection {

void add_zero(const Key& key, std::uint64_t index, int party, RecordShares& shares) {
  const std::size_t size = shares[0].size();
  ensure(shares[1].empty() || shares[1].size() == size, "the components of a record differ in size");
  std::vector<std::uint64_t> pads(kParties * size);
  fill_keystream(key, index, 0, pads);
  for (std::size_t side = 0; side < 2; ++side) {
    const int number = side == 0 ? party : next_party(party);
    for (std::size_t i = 0; i < shares.at(side).size(); ++i)
      shares.at(side)[i] += pads[number * size + i] - pads[next_party(number) * size + i];
  }
}

void pad_afresh(JointCall& joint, RecordShares& shares) {
  Digest nonce{};
  random_bytes(nonce);
  Sha256 hash;
  hash.add("tercet delivery key 1");
  for (const std::string& each : joint.exchange(to_hex(nonce))) hash.add(concat(each.size(), ':')).add(each);
  add_zero(Key(hash.finish()), 0, joint.peers().self(), shares);
}

void pad_afresh(JointCall& joint, ResultShare& share) {
  RecordShares shares = components_of(share, joint.protocol());
  pad_afresh(joint, shares);
  share.words = result_words(shares, share.bits, joint.protocol());
}

RecordShares components_of(const ResultShare& share, Protocol protocol) {
  const auto middle =
      share.words.begin() + std::ssize(share.words) / static_cast<int>(result_copies(protocol));
  return {{{share.words.begin(), middle}, {middle, share.words.end()}}};
}

std::vector<std::uint64_t> result_words(const RecordShares& shares, int bits, Protocol protocol) {
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - bits);
  std::vector<std::uint64_t> words;
  for (std::size_t copy = 0; copy < result_copies(protocol); ++copy) {
    for (const std::uint64_t word : shares.at(copy)) words.push_back(word & mask);
  }
  return words;
}

}  // namespace tercet::collection
