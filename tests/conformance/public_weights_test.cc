#include <gmock/gmock.h>

#include "core/fixed_point.h"
#include "models/publishing.h"
#include "protocols/public_matrix.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/protocols/rig/audit.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

auto near(float tolerance, const std::vector<float>& expected) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

/// With an outlier in its first table and in every matrix of its first layer, so that their rows need scales.
std::shared_ptr<Model> with_outliers(const Model& usual) {
  auto model = std::make_shared<Model>(usual);
  for (const TensorInfo& tensor : list_tensors(model->card)) {
    if (tensor.use == WeightUse::plain ||
        (tensor.use == WeightUse::matrix && !tensor.name.starts_with("layer.0.")))
      continue;
    const std::span<float> row =
        model->weights.at(tensor.name).row(std::min<std::size_t>(2, tensor.rows - 1));
    row[1] = -6;
  }
  return model;
}

bool has_scales(const Model& model, WeightUse use) {
  return std::ranges::any_of(list_tensors(model.card), [&](const TensorInfo& tensor) {
    const int fraction = model.card.plan.weight(tensor.name).fraction;
    return tensor.use == use && tensor.rows > 2 &&
           encode_public(*model.weights.read(tensor.name), use, fraction)[2] > 1;
  });
}

TEST(PublicWeight, EncodesExactlyWhatThePlanIsProvenFor) {
  Weight weight = {
      5, 3, {0, 0, 0, 1e-3F, -2e-4F, 3e-9F, 0.996F, 0.99609F, -0.5F, -1, 0.3F, 0.01F, 777.7F, 0.1F, -3}};
  const Weight before = weight;
  round_to_shorts(weight);
  for (const int fraction : {0, 12, 15, 16, 25}) {
    const std::vector<Word> words = encode_public(weight, WeightUse::matrix, fraction);
    for (std::size_t i = 0; i < weight.values.size(); ++i) {
      const auto number = static_cast<std::int16_t>(words.at(weight.rows + i / 4) >> (i % 4 * 16));
      EXPECT_LE(std::abs(number), kLargestShort);
      EXPECT_EQ(number * static_cast<std::int64_t>(words[i / 3]), to_fixed(weight.values[i], fraction));
      EXPECT_LE(std::abs(weight.values[i] - before.values[i]),
                largest_magnitude(before.row(i / 3)) / kLargestShort);
    }
  }
}

TEST(PublicWeight, AShortThatDevicesWouldReadDifferentlyIsRefused) {
  const TensorShare tensor = {
      "w", 1, 4, {}, std::make_shared<std::vector<Word>>(std::vector<Word>{1, 0x7F80})};
  EXPECT_THAT([&] { check_public(tensor, WeightUse::matrix, digest_of_public(*tensor.clear)); },
              fails_with(ErrorKind::bad_input, "too large"));
}

TEST(PublicWeight, OnlyAPublicCardHasDigestsAndTheyFollowTheWeights) {
  const TinyModel tiny = load_tiny("bert-classifier");
  EXPECT_THAT(card_to_json(tiny.model->card), testing::Not(testing::HasSubstr("digests")));
  Model other = *tiny.model;
  other.weights.at("layer.0.attention.query.weight").values[0] += 0.001F;
  prove_plan(other, WeightKind::published);
  prove_plan(*tiny.model, WeightKind::published);
  ModelCard card = card_from_json(card_to_json(tiny.model->card));
  card.tasks = {Task::embed};
  EXPECT_EQ(public_digest(card), public_digest(tiny.model->card));
  EXPECT_NE(public_digest(card), public_digest(other.card));
  card.plan.digests.erase("layer.0.attention.query.weight");
  EXPECT_THAT([&] { card_from_json(card_to_json(card)); },
              fails_with(ErrorKind::bad_input, "lacks the digest"));
}

class PublicWeights : public testing::TestWithParam<Protocol> {
 protected:
  const ProtocolTraits& traits = traits_of(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Each, PublicWeights, testing::ValuesIn(kProtocols),
                         testing::PrintToStringParamName());

TEST_P(PublicWeights, GiveAnEncodersResultsForLessTraffic) {
  const TokenBatch batch = {2, 3, {2, 7, 3, 2, 3, 0}, std::vector(6, 0), {3, 2}};
  for (const char* name : {"bert-classifier", "mpnet-classifier"}) {
    SCOPED_TRACE(name);
    const std::shared_ptr<Model> model = with_outliers(*load_tiny(name).model);
    const std::vector<float> expected = ClearModel(model, ClearEngine::floating).run(Task::classify, batch);
    prove_plan(*model);
    SharedTrio secret(*model, GetParam());
    secret.run(Task::classify, batch);

    prove_plan(*model, WeightKind::published);
    ASSERT_TRUE(has_scales(*model, WeightUse::matrix) && has_scales(*model, WeightUse::table));
    SharedTrio trio(*model, GetParam());
    const std::vector<float> results = trio.run(Task::classify, batch);
    EXPECT_THAT(results, near(0.02, expected));
    EXPECT_LT(trio.traffic.bytes, secret.traffic.bytes);
    EXPECT_LT(trio.traffic.rounds, secret.traffic.rounds);
    if (!traits.is_exact) continue;
    EXPECT_EQ(results, ClearModel(model, ClearEngine::exact).run(Task::classify, batch));
  }
}

TEST_P(PublicWeights, GiveADecodersLogits) {
  for (const char* name : {"gpt2", "qwen3"}) {
    SCOPED_TRACE(name);
    const std::shared_ptr<Model> model = with_outliers(*load_tiny_decoder(name).model);
    const std::vector<std::int32_t> ids = {5, 2, 9, 2};
    const std::vector<float> expected = all_logits(ClearModel(model, ClearEngine::floating), ids);
    prove_plan(*model, WeightKind::published);
    const std::vector<float> logits =
        run_batch(SharedTrio(*model, GetParam()), {prompt_to_score(ids)}).logits[0];
    EXPECT_THAT(logits, near(0.06, expected));
    if (!traits.is_exact) continue;
    EXPECT_EQ(logits, all_logits(ClearModel(model, ClearEngine::exact), ids));
  }
}

TEST(PublicWeightsUnderMasked, EveryMessageOfARequestHasAPadAndTheHelperGetsNone) {
  const TinyModel tiny = load_tiny("bert-classifier");
  prove_plan(*tiny.model, WeightKind::published);
  const Program program = inference_program(*tiny.model, Task::classify, {1, 3, {2, 7, 0}, {0, 0, 0}, {2}});
  EXPECT_TRUE(run_program(program).views[masked::kHelper].received.empty());
  for (const int party : {0, 1}) EXPECT_EQ(audit(program, {.party = party}), "");
}

}  // namespace
}  // namespace tercet::test
