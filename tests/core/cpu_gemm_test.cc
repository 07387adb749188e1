#include "core/cpu_gemm.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "core/cpu_device.h"
#include "core/portable.h"

namespace tercet::test {
namespace {

struct Sizes {
  std::size_t batch;
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;
};

/// Each way to multiply, with whole and broken tiles, panels, blocks and pairs.
constexpr Sizes kAwkward[] = {{1, 1, 1, 1},     {2, 1, 139, 301},   {2, 2, 33, 300},  {1, 3, 83, 1},
                              {1, 4, 64, 257},  {1, 5, 17, 1},      {3, 19, 7, 111},  {2, 6, 16, 989},
                              {1, 133, 1, 259}, {1, 101, 263, 259}, {1, 32, 64, 256}, {33, 129, 257, 3}};

template <class Value, class Element>
void check_gemm(ThreadPool& threads, Sizes sizes, int kept_bits, int bits) {
  using Gemm = CpuGemm<Value, Element>;
  const auto [batch, rows, columns, depth] = sizes;
  std::mt19937_64 random(1);
  // Small whole floats add up exactly in any order.
  const auto draw = [&] { return std::is_integral_v<Value> ? Value(random()) : Value(random() % 64) - 32; };
  std::vector<Value> left(batch * rows * depth);
  std::vector<Value> right(batch * columns * depth);
  std::ranges::generate(left, draw);
  std::ranges::generate(right, draw);
  std::vector<Value> expected(batch * rows * columns);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Value* row = &left[i / columns * depth];
    const Value* column = &right[(i / columns / rows * columns + i % columns) * depth];
    for (std::size_t k = 0; k < depth; ++k) expected[i] += row[k] * column[k];
    if constexpr (std::is_integral_v<Value>) expected[i] = low_bits(expected[i], bits);
  }
  const MatrixShape shape = {batch, columns, depth};
  std::vector<Element> packed(Gemm::packed_elements(shape, kept_bits), static_cast<Element>(draw()));
  Gemm::pack(threads, right.data(), shape, packed.data(), {}, kept_bits);
  for (const InstructionSet set : {InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512}) {
    if (set > best_instruction_set()) continue;
    std::vector<Value> result(expected.size(), draw());
    Gemm::multiply(threads, left.data(), rows, packed.data(), shape, result.data(), set, {}, bits, kept_bits);
    EXPECT_TRUE(result == expected) << rows << " by " << columns << " by " << depth << ", " << bits
                                    << " bits of " << kept_bits << ", instruction set "
                                    << static_cast<int>(set);
  }
}

TEST(CpuGemm, EqualsTheSchoolbookProductWithEveryInstructionSet) {
  for (const std::size_t count : {1, 16}) {  // Which decides the size of a block.
    ThreadPool threads(count);
    for (const Sizes& sizes : kAwkward) {
      check_gemm<Word, Word>(threads, sizes, 64, 64);
      check_gemm<Word, Word>(threads, sizes, 64, 52);
      check_gemm<Word, Word>(threads, sizes, 43, 43);
      check_gemm<Word, std::uint32_t>(threads, sizes, 32, 32);
      check_gemm<Word, std::uint32_t>(threads, sizes, 23, 19);
      check_gemm<float, float>(threads, sizes, 32, 32);
      check_gemm<float, float>(threads, sizes, 16, 32);
    }
  }
}

TEST(CpuGemm, IsExactInEveryRing) {
  ThreadPool threads;
  for (int bits = 1; bits <= 64; ++bits) {
    for (const std::size_t rows : {1, 2, 7}) {
      check_gemm<Word, Word>(threads, {2, rows, 41, 131}, bits, bits);
      if (bits <= 32) check_gemm<Word, std::uint32_t>(threads, {2, rows, 81, 131}, bits, bits);
    }
  }
}

TEST(CpuGemm, KeepsOnlyTheBitsOfTheRing) {
  const auto device = make_cpu_device();
  const Buffer matrix = device->zeros(48 * 192);
  for (const int bits : {1, 19, 32, 33, 43, 64})
    EXPECT_EQ(device->pack(matrix, {1, 48, 192}, bits).words.size(), matrix.size() * bits / 64);
}

}  // namespace
}  // namespace tercet::test
