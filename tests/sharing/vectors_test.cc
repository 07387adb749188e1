// A party may have any CPU or a GPU, which computes as the baseline does, so all must give the same bits.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

#include "sharing/launch.h"

namespace tercet::masked {
namespace {

constexpr std::size_t kCount = 2 * kBlockElements + 21;
constexpr std::size_t kFirst = 24;
constexpr std::size_t kStride = kFirst + kCount;
constexpr std::size_t kBufferWords = 16 * kStride;

const Word* random_words(std::size_t buffer = 0) {
  static const std::vector<Word> kWords = [] {
    std::vector<Word> words(6 * kBufferWords);
    std::ranges::generate(words, std::mt19937_64(1));
    return words;
  }();
  return &kWords.at(buffer * kBufferWords);
}

/// The results and the messages of a pass, which is run in pieces of `piece` elements, the last first.
template <int Pass, class Step>
std::vector<Word> written(Step step, InstructionSet set, std::size_t piece, bool is_first) {
  std::vector<Word> words((kMaxRounds + 2) * kBufferWords);
  step.out = words.data();
  Wires wires = {.first_element = kFirst, .is_first = is_first, .first_is_a = is_first};
  LaneOf<Step, kMeasuringPass> measuring(wires, 0);
  step.run(measuring, 0);
  for (int round = 0; round <= kMaxRounds; ++round) {
    Word* sent = &words.at((round + 1) * kBufferWords);
    if (round < Pass) std::copy_n(random_words(5), kBufferWords, sent);
    wires.rounds[round] = {measuring.measured(round),
                           random_words(1) + round,
                           random_words(2) + round,
                           random_words(3) + round,
                           sent,
                           random_words(4) + round};
  }
  const auto kernel = StepPass<Step, Pass>::over(kCount, step, wires);
  for (std::size_t end = round_up(kCount, piece); end > 0; end -= piece)
    host_function<StepPass<Step, Pass>>(set)(&kernel, end - piece, std::min(end, kCount));
  return words;
}

template <class Step, int Pass = kHelperPass>
void expect_same_bits(const char* name, const Step& step) {
  for (const bool is_first : {false, true}) {
    const std::vector<Word> expected = written<Pass>(step, InstructionSet::baseline, kCount, is_first);
    for (const auto set : {InstructionSet::baseline, InstructionSet::avx2, InstructionSet::avx512}) {
      if (set > best_instruction_set()) continue;
      EXPECT_TRUE(written<Pass>(step, set, 192, is_first) == expected)
          << name << ", pass " << Pass << ", instruction set " << static_cast<int>(set);
    }
  }
  if constexpr (Pass < Step::kRounds) expect_same_bits<Step, Pass + 1>(name, step);
}

TEST(Vectors, GiveTheBitsOfOneElementAtATime) {
  const Word* in = random_words();
  const TermReader terms = {in, 3, 1, 1, 5};
  expect_same_bits("rescale", RescaleStep{terms, 22, 16, 63});
  expect_same_bits("lift", LiftStep{terms, 5, 21, 42});
  expect_same_bits("gelu", CurveStep{terms, 21, 16, {in, 6, 9}, {2, 2, 1}});
  expect_same_bits("silu", CurveStep{terms, 40, 9, {in, 7, 10, true}, {4, 5, 2}, 3, 4096, true});
  expect_same_bits("exp", ExpStep{in, 15, 4, {2, 4, 0}, 0, 16, 18});
  expect_same_bits("far exp", ExpStep{in, 30, 5, {2, 3, 1}, 2, 0, 40});
  for (const std::uint32_t radix : {2, 7, 16}) {
    expect_same_bits("counted pairs", PairStep<1>{{in, radix, 13, 4}, 0, {3, 4, 0}});
    expect_same_bits("pairs", PairStep<2>{{in, radix, 45, 0}, 2, {7, 6, 0}});
    expect_same_bits("counted winners", WinnerStep<true>{{in, radix, 13, radix == 2 ? 1 : 4}, in});
    expect_same_bits("winners", WinnerStep<false>{{in, radix, 13, 0}, in, radix == 16 ? 3 : 1});
  }
  expect_same_bits("factor", FactorStep{{terms, 13, 29}, 128, 64, kStride});
  expect_same_bits("scale", ScaleStep{in, {in, kStride}, 29, {in, 9}, {in, 7}, 77, 88, {25, 63, 22}});
  expect_same_bits("far scale", ScaleStep{in, {in, kStride}, 62, {in, 9}, {in, 7}, 1, 128, {65, 63}});
}

TEST(Vectors, DivideTheLargestIndices) {
  if (best_instruction_set() == InstructionSet::baseline) GTEST_SKIP() << "this CPU has no AVX2";
  for (const std::uint32_t divisor : {1U, 2U, 3U, 7U, 120U, 768U, 65537U, 1U << 30, (1U << 31) - 1}) {
    for (const Word first : {Word{0}, kMaxElements - 3, kMaxElements / divisor * divisor - 3}) {
      const WordVector<4> quotients = WordVector<4>::counting(first) / divisor;
      for (int k = 0; k < 4; ++k) EXPECT_EQ(quotients.raw[k], (first + k) / divisor) << divisor;
    }
  }
}

}  // namespace
}  // namespace tercet::masked
