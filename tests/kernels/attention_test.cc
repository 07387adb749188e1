#include "tests/kernels/reference.h"

namespace tercet::test {
namespace {

TEST_F(Kernels, PrefillMatchesFloat64) {
  for (const AttentionCase& shape : std::vector<AttentionCase>{{1, 1, 1, 1, 1, 1},
                                                               {2, 33, 33, 6, 2, 7},
                                                               {1, 5, 131, 3, 3, 64},
                                                               {3, 67, 70, 4, 1, 80},
                                                               {1, 97, 97, 2, 1, 128},
                                                               {2, 9, 41, 2, 2, 129},
                                                               {1, 35, 35, 1, 1, 256}}) {
    // The larger queries give scores that would overflow without the running maximum.
    for (const float size : {1.0F, 60.0F}) {
      const Floats q = draw(shape.query_size(), size), k = draw(shape.key_size()), v = draw(shape.key_size());
      const Floats got = result(Floats(q.size(), NAN), [&](float* out) {
        return cuda_attention_prefill(put(q, 1), put(k, 3), put(v), out, shape.batch, shape.queries,
                                      shape.keys, shape.heads, shape.key_heads, shape.width);
      });
      EXPECT_LT(worst_error(got, shape.attend(q, k, v, true)), 1e-5 * size) << shape.name();
    }
  }
}

TEST_F(Kernels, DecodeMatchesFloat64) {
  for (const AttentionCase& shape : std::vector<AttentionCase>{{1, 1, 1, 1, 1, 1},
                                                               {3, 1, 31, 6, 2, 7},
                                                               {2, 1, 257, 9, 1, 64},
                                                               {1, 1, 9001, 2, 2, 80},
                                                               {2, 1, 100, 8, 2, 128},
                                                               {1, 1, 70, 2, 1, 255},
                                                               {2, 1, 37, 3, 1, 132},
                                                               {2, 1, 5, 3, 3, 256},
                                                               {2, 1, 45, 2, 2, 12},
                                                               {2, 1, 99, 14, 2, 128},
                                                               {1, 1, 33, 8, 1, 256},
                                                               {1100, 1, 75, 8, 8, 2}}) {
    for (const float size : {1.0F, 60.0F}) {
      const Floats q = draw(shape.query_size(), size), k = draw(shape.key_size()), v = draw(shape.key_size());
      const Floats got = result(Floats(q.size(), NAN), [&](float* out) {
        return cuda_attention_decode(put(q), put(k), put(v, size == 1 && shape.width == 80 ? 3 : 0), out,
                                     shape.batch, shape.keys, shape.heads, shape.key_heads, shape.width);
      });
      EXPECT_LT(worst_error(got, shape.attend(q, k, v, false)), 1e-5 * size) << shape.name();
    }
  }
}

/// Four sequences of different lengths, scattered over pages. All that is not theirs is NaN.
class Paged : public Kernels {
 protected:
  void scatter(int size, int pages_each) {
    page_size = size;
    shape = {4, 1, size * pages_each, 6, 2, 40};
    q = draw(shape.query_size());
    k = draw(shape.key_size());
    v = draw(shape.key_size());
    lengths = {shape.keys, 1, shape.keys / 2 + 1, std::max(1, shape.keys - 1)};
    std::vector<int> order(shape.batch * pages_each);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    table.assign(order.size(), -1);
    k_pages = v_pages = Floats(k.size(), NAN);
    const int stride = shape.key_heads * shape.width;
    for (int token = 0; token < shape.batch * shape.keys; ++token) {
      if (token % shape.keys >= lengths[token / shape.keys]) continue;
      table[token / size] = order[token / size];
      const int place = (order[token / size] * size + token % size) * stride;
      std::copy_n(&k[token * stride], stride, &k_pages[place]);
      std::copy_n(&v[token * stride], stride, &v_pages[place]);
    }
  }

  Floats decode() {
    return result(Floats(q.size(), 7), [&](float* out) {
      return cuda_attention_decode_paged(put(q), put(k_pages), put(v_pages), put(table), put(lengths), out,
                                         shape.batch, static_cast<int>(table.size()), page_size,
                                         shape.keys / page_size, shape.heads, shape.key_heads, shape.width);
    });
  }

  [[nodiscard]] Floats row_of(const Floats& out, int row) const {
    return {out.begin() + row * shape.width, out.begin() + (row + 1) * shape.width};
  }

  [[nodiscard]] double error_of(const Floats& out, int row) const {
    return worst_error(row_of(out, row), shape.attend_row(q, k, v, row, lengths[row / shape.heads]));
  }

  AttentionCase shape = {};
  int page_size = 0;
  Floats q, k, v, k_pages, v_pages;
  std::vector<int> table, lengths;
};

TEST_F(Paged, MatchesFloat64) {
  for (const auto& [size, pages] : {std::pair(1, 1), {1, 37}, {7, 3}, {16, 19}, {100, 3}}) {
    scatter(size, pages);
    const Floats got = decode();
    for (int row = 0; row < shape.batch * shape.heads; ++row)
      EXPECT_LT(error_of(got, row), 1e-5) << size << ", " << row;
  }
}

TEST_F(Paged, ABadPageOrLengthSpoilsOnlyItsOwnSequence) {
  for (const int pages : {2, 19}) {
    scatter(16, pages);
    table[pages - 1] = static_cast<int>(table.size());
    lengths[1] = 0;
    lengths[2] = shape.keys + 1;
    const Floats got = decode();
    for (int row = 0; row < 3 * shape.heads; ++row)
      EXPECT_THAT(row_of(got, row), testing::Each(testing::IsNan())) << row;
    for (int row = 3 * shape.heads; row < 4 * shape.heads; ++row) EXPECT_LT(error_of(got, row), 1e-5);
  }
}

}  // namespace
}  // namespace tercet::test
