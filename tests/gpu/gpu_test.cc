// Every result here but cuRAND's must equal the CPU's bit for bit. Set TERCET_REQUIRE_GPU to fail, not skip,
// without a GPU.

#include <gtest/gtest.h>

#include <cstring>

#include "core/memory_gauge.h"
#include "sharing/chacha.h"
#include "sharing/launch.h"
#include "tests/gpu/fixture.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/protocols/rig/cases.h"
#include "tests/support/errors.h"
#include "tests/support/field_products.h"
#include "tests/support/predictable_numbers.h"
#include "tests/support/sharings.h"

namespace tercet::test {
namespace {

TEST(ChaCha, TheKernelsCodeEqualsOpenSslOnTheHost) {
  const Key key = Key::random();
  ChaChaKey words = {};
  std::memcpy(words.words, key.expose_secret().data(), Key::kBytes);
  for (const Word counter : {Word{0}, Word{989}, Word{5} << 32}) {
    std::array<Word, 8> expected = {};
    fill_keystream(key, 0x0123456789ABCDEF, counter, expected);
    EXPECT_EQ(std::memcmp(chacha20(words, 0x0123456789ABCDEF, counter).words, expected.data(), 64), 0);
  }
}

TEST_F(Gpu, Keystream) {
  for (const std::size_t words : {1, 8, 19, 100'003}) {
    expect_same([&](Device& device) { return device.keystream(key, Word{7} << 40, words); });
  }
}

TEST_F(Gpu, ManyFillsAndCopiesOfEverySizeAtOnce) {
  std::vector<Fill> fills;
  fills.reserve(70);
  for (std::size_t i = 0; i < 70; ++i)
    fills.push_back({i % 3 == 0 ? nullptr : &key, i, i % 7 == 0 ? 0 : i * i * 11});
  const std::vector<Buffer> expected = cpu->fill(fills);
  const std::vector<Buffer> filled = gpu->fill(fills);
  std::vector<std::pair<SharedBytes, const Buffer*>> copies;
  for (std::size_t i = 0; i < fills.size(); ++i) {
    ASSERT_EQ(filled[i].size(), fills[i].words);
    if (fills[i].words == 0) continue;
    const Buffer uploaded = gpu->upload_words({expected[i].data(), expected[i].size()});
    for (const Buffer& buffer : {filled[i], uploaded})
      copies.emplace_back(gpu->download(buffer, 8 * buffer.size() - i % 8), &expected[i]);
  }
  gpu->wait();
  for (const auto& [bytes, words] : copies)
    EXPECT_EQ(std::memcmp(bytes.data.get(), words->data(), bytes.size), 0) << bytes.size;
}

TEST_F(Gpu, CurandFollowsItsSeedAndDistribution) {
  expect_predictable_numbers(*gpu);
  expect_predictable_numbers(*gpu->fork());
}

struct Sizes {
  std::size_t batch;
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;
};

class RingGemm : public Gpu {
 protected:
  /// Compares a product of random words. With `offset`, the left matrix starts that far into its buffer.
  void expect_same_product(Sizes sizes, int packed_bits, int bits, std::size_t offset = 0) {
    SCOPED_TRACE(testing::Message() << sizes.batch << " of " << sizes.rows << "x" << sizes.depth << "x"
                                    << sizes.columns << ", " << bits << " bits of " << packed_bits);
    expect_same([&](Device& device) {
      const std::size_t words = sizes.batch * sizes.rows * sizes.depth;
      const Buffer left = device.keystream(key, 1, offset + words).slice(offset, words);
      const Buffer right = device.keystream(key, 0, sizes.batch * sizes.columns * sizes.depth);
      return device.multiply(
          left, sizes.rows, device.pack(right, {sizes.batch, sizes.columns, sizes.depth}, packed_bits), bits);
    });
  }

  /// The same with an addend, for matrices that lie as heads. `sizes.batch` counts runs of heads.
  void expect_same_fused_product(Sizes sizes, PackForm form, int bits) {
    SCOPED_TRACE(testing::Message() << form.heads << " heads of " << sizes.rows << "x" << sizes.depth << "x"
                                    << sizes.columns);
    expect_same([&](Device& device) {
      const std::size_t batch = sizes.batch * form.heads;
      const Buffer right = device.keystream(key, 0, batch * sizes.columns * sizes.depth);
      return device.multiply_as({form.heads, device.keystream(key, 2, sizes.batch * sizes.columns), 989},
                                device.keystream(key, 1, batch * sizes.rows * sizes.depth), sizes.rows,
                                device.pack_as(form, right, {batch, sizes.columns, sizes.depth}, bits), bits);
    });
  }

  void expect_same_product_by_shorts(Sizes sizes, int bits) {
    SCOPED_TRACE(testing::Message() << sizes.rows << "x" << sizes.depth << "x" << sizes.columns << ", "
                                    << bits);
    std::vector<Word> shorts =
        cpu->download_words(cpu->keystream(key, 0, divide_up(sizes.columns * sizes.depth, 4)));
    for (Word& four : shorts) four &= 0xFEFF'FEFF'FEFF'FEFF;  // None is beyond kLargestShort,
    shorts[0] = 0x7F7F'8000'8081'FFFF;                        // and these are the extremes.
    expect_same([&](Device& device) {
      const PackedMatrix right =
          device.pack_as({.transposed = bits % 2 == 1, .shorts = true}, device.upload_words(shorts),
                         {1, sizes.columns, sizes.depth}, 64);
      return device.multiply(device.keystream(key, 1, sizes.rows * sizes.depth), sizes.rows, right, bits);
    });
  }

  /// Multiplies matrices whose digits give the sums of the greatest size.
  void expect_exact_extremes(Sizes sizes) {
    constexpr Word kLeast = 0x7F7F7F7F7F7F7F80;  // Every signed digit is −128.
    constexpr Word kMost = 0x7F7F7F7F7F7F7F7F;
    for (const auto& [left, right] : {std::pair{kLeast, kLeast}, {~Word{0}, kLeast}, {~Word{0}, kMost}}) {
      const PackedMatrix packed =
          gpu->pack(gpu->upload_words(std::vector(sizes.batch * sizes.columns * sizes.depth, right)),
                    {sizes.batch, sizes.columns, sizes.depth}, 64);
      const Buffer rows = gpu->upload_words(std::vector(sizes.batch * sizes.rows * sizes.depth, left));
      EXPECT_TRUE(gpu->download_words(gpu->multiply(rows, sizes.rows, packed, 64)) ==
                  std::vector<Word>(sizes.batch * sizes.rows * sizes.columns, left * right * sizes.depth))
          << sizes.rows << " rows of depth " << sizes.depth;
    }
  }
};

TEST_F(RingGemm, EveryFormInEveryRing) {
  for (const std::size_t rows : {3, 19, 67}) {
    for (int bits = 1; bits <= 64; ++bits)
      expect_same_product({2, rows, 71, 139}, bits % 2 == 0 ? bits : 64, bits);
  }
}

TEST_F(RingGemm, ShortsInEveryForm) {
  for (const std::size_t rows : {3, 19, 67}) {
    for (const int bits : {7, 16, 43, 48, 49, 64}) expect_same_product_by_shorts({1, rows, 71, 139}, bits);
  }
}

TEST_F(RingGemm, LargeShortsOverSegmentsAndByCublas) {
  for (const Sizes sizes : {Sizes{1, 1, 33, 50'001}, {1, 70, 99, 20'001}, {1, 385, 700, 16'500}}) {
    for (const int bits : {23, 64}) expect_same_product_by_shorts(sizes, bits);
  }
}

TEST_F(RingGemm, AwkwardShapesSplitsAndAlignments) {
  for (const Sizes sizes : {Sizes{1, 1, 1, 1},
                            {3, 19, 7, 111},
                            {24, 5, 64, 33},
                            {1, 111, 189, 771},
                            {1, 7, 33, 1102},
                            {2, 31, 65, 590}}) {
    expect_same_product(sizes, 64, 64);
    expect_same_product(sizes, 64, 43, 1);
    expect_same_product(sizes, 8, 1);
  }
}

TEST_F(RingGemm, HeadsAndAddendsInEveryFormWithAndWithoutSplits) {
  for (const std::size_t rows : {3, 19, 67}) {
    expect_same_fused_product({2, rows, 71, 139}, {3, false}, 64);
    expect_same_fused_product({2, rows, 71, 1102}, {3, true}, 43);
    expect_same_fused_product({1, rows, 71, 590}, {1, false}, 50);
  }
}

TEST_F(RingGemm, LargeHeadsAndAddendsOverSegmentsAndByCublas) {
  expect_same_fused_product({2, 3, 17, 33'001}, {2, true}, 59);
  expect_same_fused_product({2, 1025, 1027, 1029}, {2, true}, 59);
}

TEST_F(RingGemm, LargeOnBothSidesOfEveryChoiceOfForm) {
  for (const std::size_t rows : {8, 9, 16, 17, 32, 33}) {
    expect_same_product({1, rows, 2048, 2048}, 45, 45);
    expect_same_product({1, rows, 2049, 2048}, 52, 36);
  }
  for (const Sizes sizes : {Sizes{12, 128, 64, 129},
                            {12, 128, 65, 129},
                            {12, 128, 65, 128},
                            {1, 383, 3401, 3403},
                            {1, 384, 3401, 3403},
                            {4, 1023, 1024, 1024},
                            {4, 1024, 1024, 1024}}) {
    expect_same_product(sizes, 64, 59);
  }
}

TEST_F(RingGemm, LargeDepthsOfSeveralSegments) {
  for (const Sizes sizes :
       {Sizes{2, 3, 17, 33'001}, {2, 19, 17, 16'370}, {1, 35, 67, 50'257}, {1, 385, 701, 16'369}}) {
    expect_same_product(sizes, 64, 64);
    expect_same_product(sizes, 50, 37);
  }
}

TEST_F(RingGemm, LargeSumsOfTheMostExtremeDigits) {
  for (const std::size_t depth : {16'368, 16'384, 50'265}) expect_exact_extremes({1, 1, 1, depth});
  // The fused forms with enough tiles that no depth is split, and then cuBLAS.
  for (const Sizes sizes :
       {Sizes{256, 1, 1, 16'368}, {140, 17, 1, 16'368}, {1, 383, 577, 16'368}, {1, 384, 700, 16'368}})
    expect_exact_extremes(sizes);
}

TEST_F(Gpu, FieldGemmWithAndWithoutTensorCores) {
  const FieldMultiply multiply = std::bind_front(&Device::multiply_field, gpu.get());
  expect_field_products(*gpu, multiply);
  for (const FieldSizes sizes :
       {FieldSizes{1, 5, 989, 989}, {1, 989, 19, 259}, {301, 19, 33, 23}, {1, 2049, 2051, 1}})
    expect_field_product(*gpu, multiply, sizes);
}

TEST_F(Gpu, LargeFieldGemms) {
  for (const FieldSizes sizes : {FieldSizes{1, 1, 50'257, 768},
                                 {1, 50'257, 5, 111},
                                 {1, 17, 19, 16'368},
                                 {2, 19, 7, 16'369},
                                 {1, 5, 33, 150'001},
                                 {12, 128, 129, 64}})
    expect_field_product(*gpu, std::bind_front(&Device::multiply_field, gpu.get()), sizes);
}

TEST_F(Gpu, CountsItsMemory) {
  const MemoryGauge* gauge = gauge_of(*gpu);
  ASSERT_NE(gauge, nullptr);
  const Buffer kept = gpu->allocate(3);
  gpu->fork()->zeros(5);
  EXPECT_EQ(gauge->read().held, 24);
  EXPECT_EQ(gauge->read().peak, 64);
}

TEST_F(Gpu, RefusesBadSizesAndWorksAfterRunningOutOfMemory) {
  const Buffer six = gpu->zeros(6);
  EXPECT_THAT(
      [&] {
        gpu->pack(six, {1, 1 << 20, 1 << 20}, 64);
      },
      fails_with(ErrorKind::internal, "more than"));
  EXPECT_THAT(
      [&] {
        gpu->multiply(six, 1, gpu->pack(six, {1, 2, 3}, 64), 64);
      },
      fails_with(ErrorKind::internal, "depth"));
  EXPECT_THAT([&] { gpu->allocate(std::size_t{1} << 42); },
              fails_with(ErrorKind::internal, "allocating GPU memory"));
  expect_same([&](Device& device) { return device.keystream(key, 0, 9); });
}

TEST_F(Gpu, TheSharingLibraryGivesTheSameBytesAndReadsTheOtherDevicesShares) {
  const sharing::Backend card("cuda");
  const sharing::Backend host("cpu");
  std::mt19937_64 random(1);
  for (const sharing::Domain domain : kDomains) {
    for (const sharing::Layout& layout : all_layouts(domain, 5)) {
      const sharing::Values secret = random_values(random, domain, 989);
      const auto local_steps = [&](const sharing::Share& x) {
        const sharing::Share y = subtract(multiply_public(add_public(add(x, x), {7}), secret), x);
        Shares results = {y, convert(y, sharing::Scheme::additive)};
        if (is_field(domain)) results.push_back(convert(y, sharing::Scheme::shamir));
        if (2 * layout.threshold - 1 <= layout.parties) results.push_back(multiply(x, y));
        std::vector<std::vector<std::byte>> bytes;
        for (const sharing::Share& result : results) bytes.push_back(result.expose_bytes());
        return bytes;
      };
      Shares shares = card.split(secret, layout);
      for (const sharing::Share& share : shares)
        EXPECT_TRUE(local_steps(share) == local_steps(host.parse(share.expose_bytes())));
      EXPECT_EQ(reconstruct(reshare_all(host, shares, layout)), secret);
      shares = reshare_all(card, host.split(secret, layout), layout);
      shares.back() = host.parse(shares.back().expose_bytes());
      EXPECT_EQ(reconstruct(shares), secret);
      if (layout.threshold == layout.parties) continue;
      shares[0] = add_public(shares[0], {1});
      EXPECT_THAT([&] { reconstruct(shares); }, fails_with(ErrorKind::cheating, "contradict"));
    }
  }
}

TEST_F(Gpu, TheSharingLibraryDrawsTheSameElements) {
  for (const sharing::Domain domain : kDomains) {
    expect_same([&](Device& device) {
      const Buffer stream = device.keystream(key, 0, 2 * std::size_t{989});
      Buffer out = device.allocate(989);
      launch(device, sharing::DrawElements{{largest(domain)}, stream.data(), out.data()}, out.size());
      return out;
    });
  }
}

class GpuRows : public Gpu, public testing::WithParamInterface<std::size_t> {};

INSTANTIATE_TEST_SUITE_P(Awkward, GpuRows, testing::Values(1, 19, 211, 523),
                         testing::PrintToStringParamName());

void expect_same_views(std::size_t rows, const std::array<const Device*, 3>& devices) {
  for (const Case& each : all_cases(rows)) {
    EXPECT_TRUE(run_program(each.program, {.devices = devices}).views == run_program(each.program).views)
        << each.name;
  }
}

TEST_P(GpuRows, EverySubProtocolSendsTheSameBitsOnThreeQueues) {
  expect_same_views(GetParam(), {gpu.get(), gpu.get(), gpu.get()});
}

TEST_P(GpuRows, EverySubProtocolSendsTheSameBitsWithOneEvaluatorOnTheGpu) {
  expect_same_views(GetParam(), {nullptr, gpu.get(), nullptr});
}

TEST_P(GpuRows, EverySubProtocolSendsTheSameBitsWithOneHelperOnTheGpu) {
  expect_same_views(GetParam(), {nullptr, nullptr, gpu.get()});
}

TEST_F(Gpu, AWholeModelSendsTheSameBitsAndMatchesTransformers) {
  for (const char* name : {"bert-classifier", "mpnet-classifier"}) {
    SCOPED_TRACE(name);
    const TinyModel tiny = load_tiny(name);
    const Program program = inference_program(*tiny.model, Task::classify, tiny.batch);
    EXPECT_TRUE(run_program(program, {.devices = {gpu.get(), gpu.get(), gpu.get()}}).views ==
                run_program(program).views);
    EXPECT_TRUE(
        run_program(program, {.devices = {gpu.get(), nullptr, gpu.get()}, .tile_bytes = 1 << 15}).views ==
        run_program(program, {.tile_bytes = 1 << 15}).views);
    EXPECT_THAT(SharedTrio(*tiny.model, *gpu).run(Task::classify, tiny.batch),
                testing::Pointwise(testing::FloatNear(0.02), tiny.logits));
  }
}

TEST_F(Gpu, PublicWeightsGiveTheSameBits) {
  const TinyModel tiny = load_tiny("bert-classifier");
  prove_plan(*tiny.model, WeightKind::published);
  const Program program = inference_program(*tiny.model, Task::classify, tiny.batch);
  EXPECT_TRUE(run_program(program, {.devices = {gpu.get(), gpu.get(), gpu.get()}}).views ==
              run_program(program).views);
  const std::vector<float> exact = ClearModel(tiny.model, ClearEngine::exact).run(Task::classify, tiny.batch);
  for (const Protocol protocol : {Protocol::aby3, Protocol::bgw})
    EXPECT_EQ(SharedTrio(*tiny.model, *gpu, protocol).run(Task::classify, tiny.batch), exact);
}

TEST_F(Gpu, AWholeModelGeneratesWithTheSameBitsInABatchOfEveryKind) {
  for (const char* name : {"gpt2", "llama3", "llama3.gguf", "qwen3"}) {
    const TinyDecoder tiny = load_tiny_decoder(name);
    const std::vector<std::int32_t> ids(tiny.ids.begin(), tiny.ids.begin() + 11);
    const Program program = batch_program(*tiny.model, {padded(prompt_to_continue(ids, 3), 16),
                                                        prompt_to_continue(ids, 2, {0.7, 5}),
                                                        {prompt_to_continue(ids, 1, {1, 0}), 1},
                                                        {prompt_to_score(tiny.ids), 2}});
    const Transcript expected = run_program(program);
    for (const bool uses_host : {false, true}) {
      EXPECT_TRUE(run_program(program, {.devices = {gpu.get(), gpu.get(), gpu.get()}, .uses_host = uses_host})
                      .views == expected.views)
          << name;
    }
    EXPECT_THAT(run_batch(SharedTrio(*tiny.model, *gpu), {prompt_to_score(tiny.ids)}).logits[0],
                testing::Pointwise(testing::FloatNear(0.03), tiny.logits));
  }
}

}  // namespace
}  // namespace tercet::test
