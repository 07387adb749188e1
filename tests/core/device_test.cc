#include "core/block_pool.h"
#include "core/cpu_device.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/portable.h"
#include "tests/support/errors.h"
#include "tests/support/predictable_numbers.h"

namespace tercet::test {
namespace {

TEST(CpuDevice, MultipliesHeadsWhereTheyLieAndAddsARow) {
  constexpr std::size_t kRecords = 2;
  constexpr std::size_t kHeads = 3;
  constexpr std::size_t kRows = 101;
  constexpr std::size_t kColumns = 263;
  constexpr std::size_t kDepth = 19;
  const auto device = make_cpu_device();
  const Key key = Key::random();
  const Buffer left = device->keystream(key, 0, kRecords * kRows * kHeads * kDepth);
  const Buffer right = device->keystream(key, 1, kRecords * kColumns * kHeads * kDepth);
  const ProductForm form = {kHeads, device->keystream(key, 2, kRecords * kColumns), 989};
  for (const auto& [transposed, bits] : {std::pair{false, 64}, {true, 43}, {false, 19}, {true, 32}}) {
    std::vector<Word> expected;
    for (std::size_t line = 0; line < kRecords * kRows * kHeads; ++line) {
      const std::size_t record = line / kHeads / kRows;
      const std::size_t head = line % kHeads;
      for (std::size_t column = 0; column < kColumns; ++column) {
        Word sum = form.addend.data()[record * kColumns + column] * form.factor;
        for (std::size_t k = 0; k < kDepth; ++k) {
          const std::size_t place = transposed ? ((record * kDepth + k) * kHeads + head) * kColumns + column
                                               : ((record * kColumns + column) * kHeads + head) * kDepth + k;
          sum += left.data()[line * kDepth + k] * right.data()[place];
        }
        expected.push_back(low_bits(sum, bits));
      }
    }
    const PackedMatrix packed =
        device->pack_as({kHeads, transposed}, right, {kRecords * kHeads, kColumns, kDepth}, bits);
    EXPECT_TRUE(device->download_words(device->multiply_as(form, left, kRows, packed, bits)) == expected)
        << bits;
  }
}

TEST(CpuDevice, MultipliesByShortsInEveryRing) {
  const auto device = make_cpu_device();
  const Key key = Key::random();
  constexpr std::size_t kColumns = 37;
  constexpr std::size_t kDepth = 301;
  const Buffer shorts = device->keystream(key, 0, divide_up(kColumns * kDepth, 4));
  for (const auto& [rows, bits] :
       {std::pair<std::size_t, int>{1, 64}, {3, 9}, {19, 17}, {19, 52}, {19, 63}}) {
    const bool transposed = bits % 2 == 1;
    const Buffer left = device->keystream(key, 1, rows * kDepth);
    std::vector<Word> expected(rows * kColumns);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      for (std::size_t k = 0; k < kDepth; ++k) {
        const std::size_t place = transposed ? k * kColumns + i % kColumns : i % kColumns * kDepth + k;
        const auto entry = static_cast<std::int16_t>(shorts.data()[place / 4] >> (place % 4 * 16));
        expected[i] = low_bits(expected[i] + left.data()[i / kColumns * kDepth + k] * entry, bits);
      }
    }
    const PackedMatrix packed =
        device->pack_as({.transposed = transposed, .shorts = true}, shorts, {1, kColumns, kDepth}, 64);
    EXPECT_EQ(device->download_words(device->multiply(left, rows, packed, bits)), expected) << bits;
  }
}

TEST(CpuDevice, RefusesShapesThatDisagreeOrOverflow) {
  const auto device = make_cpu_device();
  const Buffer six = device->zeros(6);
  const PackedMatrix packed = device->pack(six, {1, 2, 3}, 40);
  EXPECT_THAT(
      [&] {
        device->pack(six, {1, 2, 4}, 64);
      },
      fails_with(ErrorKind::internal, "size of its shape"));
  EXPECT_THAT(
      [&] {
        device->pack(six, {0, 2, 3}, 64);
      },
      fails_with(ErrorKind::internal, "dimension of zero"));
  EXPECT_THAT(
      [&] {
        device->pack(six, {Word{1} << 63, 2, 3}, 64);
      },
      fails_with(ErrorKind::internal, "more than"));
  EXPECT_THAT([&] { device->multiply(six, 3, packed, 40); }, fails_with(ErrorKind::internal, "same depth"));
  EXPECT_THAT([&] { device->multiply(six, 2, packed, 41); }, fails_with(ErrorKind::internal, "41 bits"));
  EXPECT_THAT([&] { device->multiply_as({.heads = 2}, six, 2, packed, 40); },
              fails_with(ErrorKind::internal, "2 heads"));
  EXPECT_THAT([&] { device->multiply_as({.addend = six}, six, 2, packed, 40); },
              fails_with(ErrorKind::internal, "addend"));
  EXPECT_THAT([&] { return six.slice(4, 3); }, fails_with(ErrorKind::internal, "beyond"));
}

TEST(Keystream, MatchesRfc8439AndIsTheSameInPieces) {
  const Key zero_key(Digest{});
  const auto device = make_cpu_device();
  const std::vector<Word> pieces = device->download_words(device->keystream(zero_key, 0, 100'001));
  // Appendix A.1, test vectors 1 and 2.
  EXPECT_EQ(to_hex(std::as_bytes(std::span(pieces).first(2))), "76b8e0ada0f13d90405d6ae55386bd28");
  EXPECT_EQ(to_hex(std::as_bytes(std::span(pieces).subspan(8, 2))), "9f07e7be5551387a98ba977c732d080d");
  std::vector<Word> whole(pieces.size());
  fill_keystream(zero_key, 0, 0, whole);
  EXPECT_EQ(pieces, whole);
  EXPECT_NE(device->download_words(device->keystream(zero_key, 1, 1))[0], whole[0]);
}

TEST(CpuDevice, FillsEachBufferWithItsOwnStreamOrZeros) {
  const auto device = make_cpu_device();
  const std::array keys = {Key::random(), Key::random()};
  std::vector<Fill> fills;
  for (const std::size_t words : {0, 1, 7, 8, 32'733, 0, 0, 100'001, 9, 65'536, 0}) {
    for (const Key* key : {&keys[0], static_cast<const Key*>(nullptr), &keys[1]})
      fills.push_back({key, fills.size(), words});
  }
  // The zeros then land in blocks that held something else.
  for (const Fill& fill : fills) device->keystream(keys[0], 989, fill.words);
  const std::vector<Buffer> buffers = device->fill(fills);
  ASSERT_EQ(buffers.size(), fills.size());
  for (const auto& [key, stream, words] : fills) {
    std::vector<Word> expected(words);
    if (key != nullptr) fill_keystream(*key, stream, 0, expected);
    EXPECT_TRUE(device->download_words(buffers[stream]) == expected) << "buffer " << stream;
  }
}

TEST(CpuDevice, PredictableNumbersFollowTheirSeedAndDistribution) {
  expect_predictable_numbers(*make_cpu_device());
}

TEST(OpenDevice, NamesAnUnknownChoice) {
  EXPECT_EQ(open_device(parse_device_choice("cpu"))->name(), "cpu");
  EXPECT_THAT([] { parse_device_choice("tpu"); }, fails_with(ErrorKind::bad_input, "\"tpu\""));
}

TEST(BlockPool, ReusesBlocksUpToItsLimit) {
  static int allocations = 0;
  const auto allocate = [](std::size_t bytes) { return ++allocations, std::malloc(bytes); };
  const auto pool = std::make_shared<BlockPool>(BlockPool::Source{allocate, std::free, 4096});
  for (const std::size_t bytes : {1000, 1001, 5000, 5000}) pool->take(bytes);
  EXPECT_EQ(allocations, 3);
  pool->trim();
  pool->take(1000);
  EXPECT_EQ(allocations, 4);
}

TEST(BlockPool, ReusesTheBlockThatWasFreedLast) {
  const auto pool = std::make_shared<BlockPool>(BlockPool::Source{std::malloc, std::free, 4096});
  std::shared_ptr<std::byte> first = pool->take(1000);
  std::shared_ptr<std::byte> last = pool->take(1000);
  const std::byte* const warm = last.get();
  first.reset();
  last.reset();
  EXPECT_EQ(pool->take(1000).get(), warm);
}

TEST(MemoryGauge, FollowsADeviceAndItsForks) {
  const auto device = make_cpu_device();
  MemoryGauge* gauge = gauge_of(*device);
  ASSERT_NE(gauge, nullptr);
  const Buffer kept = device->allocate(1024);
  device->fork()->zeros(4096);
  EXPECT_EQ(gauge->read().held, 8 * 1024);
  EXPECT_EQ(gauge->read().peak, 8 * (1024 + 4096));
  gauge->restart_peak();
  EXPECT_EQ(gauge->read().peak, 8 * 1024);
}

}  // namespace
}  // namespace tercet::test
