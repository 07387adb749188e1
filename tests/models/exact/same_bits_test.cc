// What the exact engines promise beyond tests/conformance: the same bits in any batch, plan and version.

#include <gmock/gmock.h>

#include "core/digest.h"
#include "models/graph/usual_graph.h"
#include "runtime/encode/clear_model.h"
#include "runtime/encode/shared_model.h"
#include "tests/models/exact/awkward_models.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

TEST(ExactEncoder, ARecordsBitsDependOnNeitherItsBatchNorItsPadding) {
  const TinyModel tiny = load_tiny("bert-classifier");
  for (const Pooling pooling : {Pooling::first, Pooling::mean}) {
    tiny.model->card.config.pooling = pooling;
    tiny.model->card.graph = usual_graph(tiny.model->card);
    prove_plan(*tiny.model);
    const ClearModel clear(tiny.model, ClearEngine::exact);
    const TokenBatch& batch = tiny.batch;
    std::vector<float> one_by_one;
    for (int record = 0; record < batch.records; ++record) {
      const auto own = [&](const std::vector<std::int32_t>& all) {
        return std::span(all).subspan(record * batch.tokens, batch.lengths[record]);
      };
      TokenBatch alone = one_record(own(batch.ids));
      std::ranges::copy(own(batch.type_ids), alone.type_ids.begin());
      std::ranges::copy(clear.run(Task::embed, alone), std::back_inserter(one_by_one));
    }
    EXPECT_EQ(clear.run(Task::embed, batch), one_by_one);
  }
}

/// Multiplies a weight by `factor`, and says whether the planner still accepts the model.
bool enlarge(Model& model, const std::string& name, float factor) {
  for (float& value : model.weights.at(name).values) value *= factor;
  try {
    prove_plan(model);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<float> results(const Model& model, const std::function<std::vector<float>(Task)>& run) {
  std::vector<float> all;
  for (const Task task : model.card.tasks) {
    if (task != Task::generate) std::ranges::copy(run(task), std::back_inserter(all));
  }
  return all;
}

const TokenBatch& few_tokens() {
  static const TokenBatch kBatch = {1, 3, {18, 0, 7}, {0, 1, 0}, {3}};
  return kBatch;
}

std::vector<float> clear_results(const Model& model, ClearEngine engine) {
  const ClearModel clear(std::make_shared<Model>(model), engine);
  return results(model, [&](Task task) {
    return task == Task::score ? all_logits(clear, few_tokens().ids) : clear.run(task, few_tokens());
  });
}

std::vector<float> shared_results(const Model& model, Protocol protocol) {
  SharedTrio trio(model, protocol);
  return results(model, [&](Task task) {
    return task == Task::score ? run_batch(trio, {prompt_to_score(few_tokens().ids)}).logits[0]
                               : trio.run(task, few_tokens());
  });
}

/// Each weight in turn grows until the planner refuses, so every tensor reaches the widest that it can be.
TEST(ExactPlans, TheWidestGiveTheSameBitsOrAreRefusedByBgwAtLoading) {
  int widest = 0;
  int refused = 0;
  for (const Model& plain : awkward_models()) {
    for (const TensorInfo& tensor : list_tensors(plain.card)) {
      if (!tensor.name.ends_with(".weight") && !full_run()) continue;
      SCOPED_TRACE(concat(plain.card.architecture, " ", tensor.name));
      Model model = plain;
      for (const float factor : {0x1p32F, 0x1p16F, 0x1p8F, 0x1p4F, 0x1p2F, 0x1p1F}) {
        if (Model larger = model; enlarge(larger, tensor.name, factor)) model = std::move(larger);
      }
      for (const auto& [name, format] : model.card.plan.tensors) widest = std::max(widest, format.bits);
      const std::vector<float> expected = clear_results(model, ClearEngine::exact);
      const std::vector<float> fixed = clear_results(model, ClearEngine::fixed);
      const float largest =
          std::abs(std::ranges::max(fixed, {}, [](float value) { return std::abs(value); }));
      EXPECT_THAT(expected, Pointwise(FloatNear(0.02F * std::max(largest, 1.0F)), fixed));
      Protocol protocol = Protocol::bgw;
      try {
        check_protocol_fits(model.card, Protocol::bgw);
      } catch (const Error& error) {
        ++refused;
        EXPECT_THAT([&] { SharedTrio(model, Protocol::bgw); },
                    fails_with(ErrorKind::bad_input, "Use replicated"))
            << error.what();
        protocol = Protocol::replicated;
      }
      EXPECT_EQ(shared_results(model, protocol), expected);
      if (full_run()) {
        EXPECT_EQ(shared_results(model, Protocol::aby3), expected);
      }
    }
  }
  EXPECT_GE(widest, 61);
  EXPECT_GT(refused, 0);
}

/// Regression values, from this code itself. A user may rely on these bits, so they must not change
/// unnoticed.
TEST(ExactResults, AreTheBitsOfEarlierVersions) {
  std::vector<std::string> digests;
  for (const Model& model : awkward_models()) {
    const std::vector<float> values = clear_results(model, ClearEngine::exact);
    Sha256 hash;
    hash.add(std::as_bytes(std::span(values)));
    for (const Sampling sampling : {Sampling{}, {3, 0}, {3, 5}}) {
      if (!model.card.decoder) break;
      const std::vector<std::int32_t> tokens =
          all_tokens(ClearModel(std::make_shared<Model>(model), ClearEngine::exact),
                     padded(prompt_to_continue({5, 9}, 5, sampling, 1), 3));
      hash.add(std::as_bytes(std::span(tokens)));
    }
    digests.push_back(to_hex(hash.finish()).substr(0, 16));
  }
  EXPECT_THAT(digests, testing::ElementsAre("bca25329d4ac538b", "b807f15d2d2c1073", "b67ca899f9f95386",
                                            "56ca481c64ce8354"));
}

}  // namespace
}  // namespace tercet::test
