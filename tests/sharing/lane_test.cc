#include "sharing/masked/lane.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <set>
#include <vector>

namespace tercet::masked {
namespace {

constexpr std::size_t kElements = 5;

/// Calls every function that takes a pad, twice. To the helper each returns what its pads were.
template <class Lane>
std::vector<Word> use_pads(Lane& lane) {
  std::vector<Word> fields;
  for (const int bits : {3, 31}) {
    fields.push_back(lane.template open<0>(0, bits));
    fields.push_back(lane.template open<0>(0, bits, 17));
    fields.push_back(lane.template open_bits<0>(0, bits));
    fields.push_back(lane.template deal_bits<0>(0, bits));
    fields.push_back(lane.template operand<0>(ones(bits), bits));
  }
  return fields;
}

TEST(Lane, EachKeystreamBitServesOneFieldOfOneElement) {
  Wires wires;
  Lane<kMeasuringPass, 1> measuring(wires, 0);
  use_pads(measuring);
  const RoundLayout layout = measuring.measured(0);
  EXPECT_EQ(layout.pad, 3 * (3 + 31) + 2 * 17);
  EXPECT_EQ(layout.dealt, 2 * (3 + 31));

  using Stream = std::array<Word, 16>;
  Stream pad = {};
  Stream dealt = {};
  Stream sent = {};
  Stream second_pad;
  second_pad.fill(~Word{0});  // So that even a dropped bit of the first's pad carries into the result.
  wires.rounds[0] = {layout, dealt.data(), pad.data(), second_pad.data(), sent.data()};
  const auto all_fields = [&] {
    std::vector<Word> fields;
    for (std::size_t element = 0; element < kElements; ++element) {
      Lane<kHelperPass, 1> lane(wires, element);
      for (const Word field : use_pads(lane)) fields.push_back(field);
    }
    return fields;
  };

  const std::vector<Word> plain = all_fields();
  for (const auto& [stream, bits] : {std::pair{&pad, layout.pad}, {&dealt, layout.dealt}}) {
    for (std::size_t bit = 0; bit < kElements * bits; ++bit) {
      write_field(stream->data(), bit, 1, 1);
      const std::vector<Word> fields = all_fields();
      stream->fill(0);
      int changed = 0;
      for (std::size_t i = 0; i < fields.size(); ++i) changed += fields[i] != plain[i] ? 1 : 0;
      ASSERT_EQ(changed, 1) << "bit " << bit;
    }
  }
}

/// Shows what each element reads, and deals it on.
struct CopyingStep {
  static constexpr int kRounds = 0;
  static constexpr bool kOnVectors = true;
  static constexpr int kBits = 5;
  Word* out;

  template <class Lane>
  void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, lane.template deal_bits<0>(0, kBits));
  }
};

TEST(Lane, InterleavedElementsUseEachBitOnce) {
  constexpr std::size_t kCount = 2 * kBlockElements + kElements;
  std::vector<Word> dealt(divide_up(kCount * CopyingStep::kBits, 64));
  std::vector<Word> sent(dealt.size());
  std::vector<Word> out(kCount);
  Wires wires;
  wires.rounds[0] = {.layout = {.dealt = CopyingStep::kBits}, .dealt = dealt.data(), .sent = sent.data()};
  const auto pass = StepPass<CopyingStep, kHelperPass>::over(kCount, {out.data()}, wires);
  std::set<std::pair<std::size_t, Word>> reached;
  for (std::size_t bit = 0; bit < kCount * CopyingStep::kBits; ++bit) {
    write_field(dealt.data(), bit, 1, 1);
    for (std::size_t i = 0; i < kCount; ++i) pass(i);
    ASSERT_EQ(sent, dealt);
    ASSERT_EQ(std::ranges::count(out, 0), kCount - 1) << "bit " << bit;
    const auto reader = std::ranges::max_element(out);
    ASSERT_TRUE(reached.emplace(reader - out.begin(), *reader).second) << "bit " << bit;
    dealt[bit / 64] = sent[bit / 64] = 0;
  }
}

}  // namespace
}  // namespace tercet::masked
