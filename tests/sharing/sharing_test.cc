#include <random>

#include "core/mersenne.h"
#include "sharing/packed_bits.h"
#include "sharing/replicated.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

TEST(PackedBits, FieldsOfEveryWidthRoundTripWithNoGaps) {
  std::mt19937_64 random(1);
  std::vector<std::pair<int, Word>> fields;
  std::size_t total = 0;
  for (int i = 0; i < 989; ++i) total += fields.emplace_back(1 + random() % 64, random()).first;
  std::vector<Word> words(divide_up(total, 64));
  std::size_t position = 0;
  for (const auto& [bits, value] : fields)
    write_field(words.data(), std::exchange(position, position + bits), bits, value);
  position = 0;
  for (const auto& [bits, value] : fields) {
    ASSERT_EQ(read_field(words.data(), std::exchange(position, position + bits), bits),
              low_bits(value, bits));
  }
}

TEST(Replicated, NeighboursHoldTheSameComponentAndTheThreeAddUp) {
  const std::vector<Word> secret = {0, 1, ~Word{0}};
  const auto shares = share_replicated(secret);
  std::vector<Word> sum(secret.size());
  for (int party = 0; party < 3; ++party) {
    const std::vector<Word> first = expand(shares.at(party)[0], secret.size());
    EXPECT_EQ(first, expand(shares.at((party + 2) % 3)[1], secret.size()));
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += first[i];
  }
  EXPECT_EQ(sum, secret);
}

TEST(Splitter, PiecesOfAnySizeGoOnWhereTheLastEnded) {
  std::vector<Word> words(20'000, 7);
  Splitter splitter;
  std::span rest(words);
  for (const std::size_t size : {3, 0, 4094, 9001, 6902})
    splitter.hide(std::exchange(rest, rest.subspan(size)).first(size));
  const auto shares = splitter.shares(words);
  const std::vector<Word> first = expand(shares[2][0], words.size());
  const std::vector<Word> last = expand(shares[2][1], words.size());
  for (std::size_t i = 0; i < words.size(); ++i) ASSERT_EQ(first[i] + words[i] + last[i], 7) << i;
}

TEST(Splitter, SharesSignedWordsUnderThePrimeInPiecesOfAnySize) {
  constexpr __int128_t kPrime = mersenne::kPrime;
  std::vector<Word> words(20'000);
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = i - 10'000;
  Splitter splitter(Modulus::mersenne);
  std::span rest(words);
  for (const std::size_t size : {3, 0, 4094, 9001, 6902})
    splitter.hide(std::exchange(rest, rest.subspan(size)).first(size));
  const auto shares = splitter.shares(words);

  const std::unique_ptr<Device> device = open_device(DeviceChoice::cpu);
  std::vector<__int128_t> sums(words.size());
  for (const ReplicatedShare& share : shares) {
    const std::vector<Word> own =
        device->download_words(expand(*device, share, words.size(), Modulus::mersenne)[0]);
    for (std::size_t i = 0; i < own.size(); ++i) sums[i] += own[i];
    EXPECT_THAT(own, testing::Each(testing::Lt(mersenne::kPrime)));
  }
  for (std::size_t i = 0; i < sums.size(); ++i) ASSERT_TRUE((sums[i] + 10'000 - i) % kPrime == 0) << i;

  // Stored seeds must keep their meaning.
  const std::vector<Word> stream = expand(shares[0][0], 2 * words.size());
  EXPECT_TRUE((__uint128_t{stream.back()} << 64 | stream[stream.size() - 2]) % kPrime ==
              expand(shares[0][0], words.size(), Modulus::mersenne).back());
}

TEST(Replicated, RefusesAWordThatIsNotBelowThePrime) {
  EXPECT_THAT([] { expand(Component{.words = {mersenne::kPrime}}, 1, Modulus::mersenne); },
              fails_with(ErrorKind::bad_input, "not below the prime"));
}

TEST(Replicated, OnePartysComponentsAndTheirSumAreUnbiasedAndFresh) {
  const std::vector<Word> secret(4096, 7);
  const auto shares = share_replicated(secret);
  const auto again = share_replicated(secret);
  for (int party = 0; party < 3; ++party) {
    const std::vector<Word> first = expand(shares.at(party)[0], secret.size());
    const std::vector<Word> second = expand(shares.at(party)[1], secret.size());
    EXPECT_NE(first, expand(again.at(party)[0], secret.size()));
    for (int bit = 0; bit < 64; ++bit) {
      std::array<double, 3> set = {};
      for (std::size_t i = 0; i < secret.size(); ++i) {
        const std::array<Word, 3> seen = {first[i], second[i], first[i] + second[i]};
        for (int j = 0; j < 3; ++j) set.at(j) += static_cast<double>(bit_at(seen.at(j), bit));
      }
      for (const double count : set) ASSERT_NEAR(count, 2048, 8 * 32) << "party " << party;  // Eight sigma.
    }
  }
}

TEST(Replicated, RefusesAComponentOfTheWrongSize) {
  EXPECT_THAT(
      [] {
        expand(Component{.words = {1, 2}}, 3);
      },
      fails_with(ErrorKind::bad_input, "2 words where 3"));
}

}  // namespace
}  // namespace tercet::test
