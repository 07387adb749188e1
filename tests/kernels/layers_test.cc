#include "tests/kernels/fixture.h"

namespace tercet::test {
namespace {

TEST_F(Kernels, GemmMatchesFloat64) {
  for (const auto& sizes : std::vector<std::array<int, 4>>{{1, 1, 1, 1},
                                                           {1, 3, 5, 7},
                                                           {1, 1, 257, 1025},
                                                           {1, 130, 67, 259},
                                                           {1, 128, 128, 128},
                                                           {5, 33, 2, 65}}) {
    const int batch = sizes[0], m = sizes[1], n = sizes[2], k = sizes[3];
    const Floats a = draw(batch * m * k), b = draw(batch * k * n);
    Doubles wanted(batch * m * n);
    for (int i = 0; i < batch * m * n; ++i) {
      for (int j = 0; j < k; ++j) wanted[i] += double{a[i / n * k + j]} * b[(i / n / m * k + j) * n + i % n];
    }
    const Floats got = result(Floats(wanted.size(), NAN), [&](float* c) {
      return batch == 1 ? cuda_gemm(m, n, k, put(a), put(b), c)
                        : cuda_gemm_batched(batch, m, n, k, put(a), put(b), c);
    });
    // TF32 would be a hundred times further off.
    EXPECT_LT(worst_error(got, wanted), 1e-5 * std::sqrt(k)) << m << " x " << n << " x " << k;
  }
}

Doubles rotated(const Floats& x, int tokens, int heads, int width, double base, bool adjacent) {
  Doubles out(x.size());
  for (int head = 0; head < std::ssize(x) / width; ++head) {
    for (int pair = 0; pair < width / 2; ++pair) {
      const double angle = head / heads % tokens * std::pow(base, -2.0 * pair / width);
      const int i = head * width + (adjacent ? 2 * pair : pair);
      const int j = i + (adjacent ? 1 : width / 2);
      out[i] = x[i] * std::cos(angle) - x[j] * std::sin(angle);
      out[j] = x[i] * std::sin(angle) + x[j] * std::cos(angle);
    }
  }
  return out;
}

TEST_F(Kernels, RopeMatchesFloat64) {
  for (const auto& sizes : std::vector<std::array<int, 6>>{{1, 1, 1, 1, 2, 0},
                                                           {2, 5, 6, 3, 6, 0},
                                                           {3, 33, 9, 1, 24, 0},
                                                           {2, 7, 8, 2, 128, 0},
                                                           {2, 7, 5, 5, 64, 1},
                                                           {1, 40000, 1, 1, 8, 0}}) {
    const int batch = sizes[0], tokens = sizes[1], heads = sizes[2], key_heads = sizes[3], width = sizes[4],
              offset = sizes[5];
    const Floats q = draw(batch * tokens * heads * width), k = draw(batch * tokens * key_heads * width);
    for (const bool adjacent : {true, false}) {
      const auto turn = [&](float* queries, float* keys) {
        return (adjacent ? cuda_rope : cuda_rope_neox)(queries, keys, batch, tokens, heads, key_heads, width,
                                                       10000);
      };
      EXPECT_LT(worst_error(result(
                                q, [&](float* x) { return turn(x, put(k)); }, offset),
                            rotated(q, tokens, heads, width, 10000, adjacent)),
                3e-6)
          << width;
      EXPECT_LT(worst_error(result(
                                k, [&](float* x) { return turn(put(q), x); }, offset),
                            rotated(k, tokens, key_heads, width, 10000, adjacent)),
                3e-6)
          << width;
    }
  }
}

TEST_F(Kernels, RmsNormMatchesFloat64AndWorksInPlace) {
  constexpr int kRows = 3 * 7;
  for (const int width : {1, 3, 64, 1023, 1024, 1028, 4099, 20000}) {
    for (const float epsilon : {0.0F, 0.5F}) {
      Floats x = draw(kRows * width);
      std::fill_n(x.begin(), width, 0);
      const Floats weight = draw(width);
      Doubles wanted(x.size());
      for (int first = width; first < kRows * width; first += width) {
        double squares = 0;
        for (int i = 0; i < width; ++i) squares += double{x[first + i]} * x[first + i];
        for (int i = 0; i < width; ++i)
          wanted[first + i] = x[first + i] / std::sqrt(squares / width + epsilon) * weight[i];
      }
      const Floats got = result(Floats(x.size(), NAN), [&](float* out) {
        return cuda_rmsnorm(put(x), put(weight), out, 3, 7, width, epsilon);
      });
      EXPECT_LT(worst_error(got, wanted), 5e-6) << width;
      for (const int offset : {0, 1}) {
        const auto in_place = [&](float* both) {
          return cuda_rmsnorm(both, put(weight), both, 3, 7, width, epsilon);
        };
        EXPECT_LT(worst_error(result(x, in_place, offset), wanted), 5e-6) << width;
      }
    }
  }
}

TEST_F(Kernels, RefusesHostMemoryAndOverlapsAndThenGoesOn) {
  Floats host = {1, 2, 3, 4};
  const auto a = put(host), c = put(host);
  EXPECT_EQ(cuda_gemm(2, 2, 2, a, host.data(), c), TERCET_KERNELS_BAD_ARGUMENT);
  EXPECT_THAT(tercet_kernels_last_error(),
              testing::HasSubstr("B is not in the memory of this thread's current GPU"));
  EXPECT_EQ(cuda_gemm(1, 2, 2, a, a, a + 2), TERCET_KERNELS_BAD_ARGUMENT);
  EXPECT_STREQ(tercet_kernels_last_error(), "cuda_gemm: C overlaps B");
  EXPECT_EQ(cuda_gemm(2, 2, 2, a, a, c), TERCET_KERNELS_OK);
  EXPECT_STREQ(tercet_kernels_last_error(), "");
  EXPECT_EQ(c.read(), (Floats{7, 10, 15, 22}));
}

}  // namespace
}  // namespace tercet::test
