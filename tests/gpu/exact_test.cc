// The exact engines send the same bits from a GPU as from the CPU.

#include "privacy/exact/curator.h"
#include "protocols/exact/maths/functions.h"
#include "tests/gpu/fixture.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"

namespace tercet::test {
namespace {

class ExactGpu : public Gpu, public testing::WithParamInterface<Protocol> {
 protected:
  using Devices = std::array<const Device*, kParties>;

  [[nodiscard]] Devices all() const { return {gpu.get(), gpu.get(), gpu.get()}; }
  [[nodiscard]] Devices mixed() const { return {nullptr, gpu.get(), nullptr}; }

  static void expect_same_views(const ExactProgram& program, const Devices& devices) {
    EXPECT_TRUE(run_exact(GetParam(), program, {.devices = devices}).views ==
                run_exact(GetParam(), program).views);
  }

  static void expect_same_cases(std::size_t count, const Devices& devices) {
    for (const ExactCase& each : exact_cases(count)) {
      SCOPED_TRACE(each.name);
      expect_same_views(each.program, devices);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Each, ExactGpu, testing::ValuesIn(kExactProtocols),
                         testing::PrintToStringParamName());

TEST_P(ExactGpu, EveryPrimitiveSendsTheSameBits) {
  expect_same_cases(19, all());
}

/// Few launches on few elements, for compute-sanitizer.
TEST_P(ExactGpu, ASmallRunOfEveryKernelSendsTheSameBits) {
  const auto program = [](ExactParty& party) {
    exact::Scheme& scheme = party.scheme;
    const exact::Number x = party.number(numbers_below(100, 70));
    const exact::Number y = scheme.times(scheme.add(x, x), std::array<std::int64_t, 1>{3}, each_row(1));
    party.show(scheme.running_sums(scheme.take(y, {69, exact::kNowhere, 0}), exact::Runs(1, 3)));
    party.show(scheme.dots(x, y, 35, 40));
    party.show(scheme.multiply(x, y, {1, 5, 5, 14}, 40));
    // A circuit of one level stays on the card, however small.
    const exact::Function both = {"both", [](exact::Circuit& circuit, const exact::Wires& bits) {
                                    return exact::Wires{circuit.both(bits[0], bits[1])};
                                  }};
    party.show(scheme.take(scheme.evaluate(both, {party.bits(Numbers(70, 3), 2)}), {69, 0}));
    party.show(round(scheme, {x, {8, 2}}, {7, 0}, 20).number);
  };
  expect_same_views(program, mixed());
}

TEST_P(ExactGpu, LargePrimitivesSendTheSameBitsOnMixedDevices) {
  expect_same_cases(989, mixed());
}

/// Too many elements for its circuit to run on the host, and enough for a proof's narrowest fold.
TEST_P(ExactGpu, LargeCircuitsSendTheSameBits) {
  const auto program = [](ExactParty& party) {
    const exact::Fixed x = {party.number(numbers_below(1 << 26, 30'001)), {32, 24}};
    party.show(activate(party.scheme, x, Activation::gelu, {20, 12}, 40));
  };
  expect_same_views(program, mixed());
}

TEST_P(ExactGpu, LargeReleasesSendTheSameBits) {
  for (const privacy::Statistic statistic : {privacy::Statistic::mean, privacy::Statistic::label}) {
    const privacy::ReleasePlan plan({statistic, {1, 1e-5}, {{1}}}, {3, {24, 16}});
    const auto program = [&](ExactParty& party) {
      privacy::ExactCurator curator(party.scheme, keys_of(party.index), plan);
      const exact::Number vectors = party.words(numbers_below(1 << 17, 333), privacy::kReleaseRing);
      party.show(curator.noised(curator.sums({111, vectors}, 111)));
    };
    expect_same_views(program, mixed());
  }
}

TEST_P(ExactGpu, AWholeModelSendsTheSameBits) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const TokenBatch batch = {2, 5, {2, 7, 19, 8, 3, 2, 9, 3, 0, 0}, {0, 0, 0, 1, 1, 0, 0, 0, 0, 0}, {5, 3}};
  expect_same_views(exact_inference_program(*tiny.model, GetParam(), Task::classify, batch), all());
}

TEST_P(ExactGpu, AWholeModelGeneratesWithTheSameBitsOnMixedDevices) {
  const TinyDecoder tiny = load_tiny_decoder(GetParam() == Protocol::replicated ? "gpt2" : "llama3");
  const std::vector<std::int32_t> ids(tiny.ids.begin(), tiny.ids.begin() + 3);
  expect_same_views(exact_batch_program(*tiny.model, GetParam(),
                                        {padded(prompt_to_continue(ids, 2), 4),
                                         prompt_to_continue(ids, 1, {0.7, 5}),
                                         {prompt_to_continue(ids, 1, {1, 0}), 1},
                                         {prompt_to_score(ids), 1}}),
                    mixed());
}

}  // namespace
}  // namespace tercet::test
