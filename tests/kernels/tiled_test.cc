#include <bit>

#include "tests/kernels/reference.h"

namespace tercet::test {
namespace {

using Halves = std::vector<std::uint16_t>;

constexpr std::uint16_t kNotANumber = 0x7FFF;

class Tiled : public Kernels, public testing::WithParamInterface<int> {
 protected:
  static bool is_fp16() { return GetParam() == TERCET_KERNELS_FP16; }

  /// The spacing of numbers from 1 to 2.
  static double spacing() { return is_fp16() ? 0x1p-10 : 0x1p-7; }

  static Halves narrow(const Floats& numbers) {
    Halves halves(numbers.size());
    std::ranges::transform(numbers, halves.begin(), [](float number) -> std::uint16_t {
      return is_fp16() ? std::bit_cast<std::uint16_t>(static_cast<_Float16>(number))
                       : std::bit_cast<std::uint32_t>(number) >> 16;
    });
    return halves;
  }

  static Floats widen(const Halves& halves) {
    Floats numbers(halves.size());
    std::ranges::transform(halves, numbers.begin(), [](std::uint16_t half) {
      return is_fp16() ? static_cast<float>(std::bit_cast<_Float16>(half))
                       : std::bit_cast<float>(std::uint32_t{half} << 16);
    });
    return numbers;
  }

  /// Large queries make each row lean on a few keys, so that one wrong key shows.
  void draw_inputs(const AttentionCase& chosen) {
    shape = chosen;
    q = widen(narrow(draw(shape.query_size(), 3)));
    k = widen(narrow(draw(shape.key_size())));
    v = widen(narrow(draw(shape.key_size(), 0.5)));
  }

  template <class Function, class... Rest>
  Floats run(Function function, Rest... rest) {
    const auto on_q = put(narrow(q)), on_k = put(narrow(k)), on_v = put(narrow(v));
    return widen(result(Halves(q.size(), kNotANumber), [&](std::uint16_t* out) {
      return function(on_q, on_k, on_v, out, shape.batch, shape.queries, shape.keys, shape.heads,
                      shape.key_heads, shape.width, GetParam(), rest...);
    }));
  }

  Floats noised(float clip, float sigma, std::uint64_t seed) {
    return run(cuda_attention_tiled_simulate_noise, 1, clip, sigma, seed);
  }

  AttentionCase shape = {};
  Floats q, k, v;
};

TEST_P(Tiled, MatchesFloat64) {
  for (const AttentionCase& each : std::vector<AttentionCase>{{1, 1, 1, 1, 1, 8},
                                                              {2, 17, 17, 6, 2, 24},
                                                              {1, 128, 128, 2, 2, 64},
                                                              {2, 129, 200, 2, 1, 72},
                                                              {1, 3, 777, 4, 1, 128},
                                                              {1, 300, 65, 1, 1, 40},
                                                              {1, 645, 645, 2, 1, 128}}) {
    draw_inputs(each);
    for (const bool causal : {false, true}) {
      if (causal && shape.queries > shape.keys) continue;
      EXPECT_LT(worst_error(run(cuda_attention_tiled, causal), shape.attend(q, k, v, causal)), 2 * spacing())
          << shape.name() << (causal ? ", causal" : "");
    }
  }
}

TEST_P(Tiled, LargeMatchesFloat64At16384Tokens) {
  constexpr int kStep = 331;
  draw_inputs({1, 16384, 16384, 2, 1, 128});
  for (const bool causal : {false, true}) {
    const Floats all = run(cuda_attention_tiled, causal);
    Floats some;
    for (auto row = all.begin(); row < all.end(); row += std::min<long>(kStep * shape.width, all.end() - row))
      some.insert(some.end(), row, row + shape.width);
    EXPECT_LT(worst_error(some, shape.attend(q, k, v, causal, kStep)), 2 * spacing());
  }
}

TEST_P(Tiled, ClipsLongRowsAndLeavesShortOnes) {
  for (const int width : {24, 128}) {
    draw_inputs({2, 140, 140, 2, 1, width});
    const auto clip = static_cast<float>(0.3 * std::sqrt(width));
    Doubles wanted = shape.attend(q, k, v, true);
    int clipped = 0;
    for (auto row = wanted.begin(); row < wanted.end(); row += width) {
      const double length = std::sqrt(std::inner_product(row, row + width, row, 0.0));
      if (length <= clip) continue;
      ++clipped;
      std::for_each(row, row + width, [&](double& number) { number *= clip / length; });
    }
    EXPECT_THAT(clipped, testing::AllOf(testing::Gt(100), testing::Lt(460))) << "of 560";
    EXPECT_LT(worst_error(noised(clip, 0, 1), wanted), 2 * spacing());
  }
}

TEST_P(Tiled, NoiseIsGaussianIndependentAndFixedByTheSeed) {
  constexpr float kSigma = 2;
  draw_inputs({2, 300, 300, 4, 2, 128});
  v.assign(v.size(), 0);
  const Floats noise = noised(1, kSigma, 5);
  const Floats other = noised(1, kSigma, 5 + (std::uint64_t{1} << 32));
  const auto mean = [&](const auto& term) {
    double sum = 0;
    for (std::size_t i = 0; i < noise.size(); ++i) sum += term(i);
    return sum / static_cast<double>(noise.size());
  };
  const double error = 5 / std::sqrt(noise.size());  // Five standard errors of a term whose variance is 1.
  EXPECT_NEAR(mean([&](auto i) { return noise[i] / kSigma; }), 0, error);
  EXPECT_NEAR(mean([&](auto i) { return std::pow(noise[i] / kSigma, 2); }), 1, std::sqrt(2) * error);
  EXPECT_NEAR(mean([&](auto i) { return std::pow(noise[i] / kSigma, 4); }), 3, std::sqrt(96) * error);
  EXPECT_NEAR(mean([&](auto i) { return noise[i] * other[i] / 4; }), 0, error);
  for (const std::size_t lag : {1, 4, 8, 64, 128, 4 * 128, 128 * 4 * 128, 300 * 4 * 128})
    EXPECT_NEAR(mean([&](auto i) { return noise[i] * noise[(i + lag) % noise.size()] / 4; }), 0, 1.5 * error)
        << lag;
}

TEST_P(Tiled, TheSeparatePassAgreesWithTheEpilogue) {
  for (const int width : {8, 64, 104}) {
    draw_inputs({2, 131, 150, 3, 1, width});
    const Halves separate = result(narrow(run(cuda_attention_tiled, 1)), [&](std::uint16_t* rows) {
      return cuda_simulate_noise(rows, 2 * 131 * 3, width, GetParam(), 0.7F, 0.2F, 9);
    });
    EXPECT_LT(worst_error(widen(separate), noised(0.7F, 0.2F, 9)), 2 * spacing()) << width;
  }
}

INSTANTIATE_TEST_SUITE_P(, Tiled, testing::Values(TERCET_KERNELS_FP16, TERCET_KERNELS_BF16),
                         [](const auto& info) {
                           return info.param == TERCET_KERNELS_FP16 ? "Fp16" : "Bf16";
                         });

}  // namespace
}  // namespace tercet::test
