#pragma once

#include <gtest/gtest.h>

#include <random>

#include "core/device.h"
#include "core/mersenne.h"

namespace tercet::test {

struct FieldSizes {
  std::size_t batch;
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;
};

using FieldMultiply = std::function<Buffer(const Buffer&, std::size_t, const Buffer&, MatrixShape)>;

/// Compares `multiply` with 128-bit remainders, on random elements and on those that give the largest sums.
inline void expect_field_product(Device& device, const FieldMultiply& multiply, FieldSizes sizes) {
  constexpr Word kPrime = mersenne::kPrime;
  constexpr Word kLeastDigits = 0x1F7F7F7F7F7F7F80;  // Seven signed digits of −128.
  const auto [batch, rows, columns, depth] = sizes;
  SCOPED_TRACE(testing::Message() << batch << " of " << rows << "x" << depth << "x" << columns);
  std::vector<Word> left(batch * rows * depth);
  std::vector<Word> right(batch * columns * depth);
  const auto product = [&] {
    return device.download_words(multiply(device.upload_words(left), sizes.rows, device.upload_words(right),
                                          {sizes.batch, sizes.columns, sizes.depth}));
  };

  std::mt19937_64 random(depth);
  for (std::vector<Word>* side : {&left, &right}) {
    for (Word& word : *side)
      word = random() % 8 == 0 ? (kPrime - 2 + random() % 4) % kPrime : random() % kPrime;
  }
  std::vector<Word> expected(batch * rows * columns);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Word* a = &left[i / columns * depth];
    const Word* b = &right[(i / columns / rows * columns + i % columns) * depth];
    for (std::size_t k = 0; k < depth; ++k) expected[i] = (expected[i] + __uint128_t{a[k]} * b[k]) % kPrime;
  }
  EXPECT_TRUE(product() == expected);

  for (const Word extreme : {kPrime - 1, kLeastDigits}) {
    std::ranges::fill(left, extreme);
    std::ranges::fill(right, extreme);
    std::ranges::fill(expected, __uint128_t{extreme} * extreme % kPrime * depth % kPrime);
    EXPECT_TRUE(product() == expected) << extreme;
  }
}

/// The same at sizes on both sides of every block, tile and segment.
inline void expect_field_products(Device& device, const FieldMultiply& multiply) {
  for (const FieldSizes sizes : {FieldSizes{1, 1, 1, 1},
                                 {3, 19, 7, 111},
                                 {2, 7, 19, 65},
                                 {300, 2, 3, 5},
                                 {1, 33, 50, 1},
                                 {1, 1, 989, 64},
                                 {1, 989, 1, 63},
                                 {1, 5, 4, 1025},
                                 {1, 1, 2, 16'368},
                                 {2, 2, 3, 16'369},
                                 {1, 1, 1, 150'001}}) {
    expect_field_product(device, multiply, sizes);
  }
}

}  // namespace tercet::test
