#include <gmock/gmock.h>

#include <random>

#include "core/cpu_device.h"
#include "core/fixed_point.h"
#include "models/graph/forward.h"
#include "models/graph/usual_graph.h"
#include "runtime/encode/clear_model.h"
#include "tests/models/fixtures/shared_trio.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/protocols/rig/audit.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

auto near(float tolerance, const std::vector<float>& expected) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

class Architecture : public testing::TestWithParam<std::string> {
 protected:
  template <class Runner>
  void expect_transformers_outputs(Runner&& runner, float tolerance) {
    EXPECT_THAT(runner.run(tiny.head, tiny.batch), near(tolerance, tiny.logits));
    EXPECT_THAT(runner.run(Task::embed, tiny.batch), near(tolerance, tiny.embeddings));
  }

  TinyModel tiny = load_tiny(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Tiny, Architecture,
                         testing::Values("bert-classifier", "bert-tagger", "distilbert-classifier",
                                         "roberta-classifier", "xlm-roberta-classifier", "mpnet-classifier"));

TEST_P(Architecture, FloatMatchesTransformers) {
  expect_transformers_outputs(ClearModel(tiny.model, ClearEngine::floating), 1e-4);
}

TEST_P(Architecture, FixedMatchesTransformers) {
  expect_transformers_outputs(ClearModel(tiny.model, ClearEngine::fixed), 0.01);
}

TEST(Masked, MatchesFloatWithEveryActivationAndPooling) {
  const TinyModel tiny = load_tiny("bert-classifier");
  ModelConfig& config = tiny.model->card.config;
  for (const Activation activation : {Activation::gelu_tanh, Activation::silu, Activation::relu}) {
    config.activation = activation;
    config.pooling = activation == Activation::silu ? Pooling::first : Pooling::mean;
    config.normalize = activation != Activation::relu;
    tiny.model->card.graph = usual_graph(tiny.model->card);
    prove_plan(*tiny.model);
    EXPECT_THAT(SharedTrio(*tiny.model).run(Task::embed, tiny.batch),
                near(0.005, ClearModel(tiny.model, ClearEngine::floating).run(Task::embed, tiny.batch)));
  }
}

TEST(Masked, MatchesFloatOnASingleToken) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const TokenBatch batch = {1, 1, {5}, {1}, {1}};
  EXPECT_THAT(SharedTrio(*tiny.model).run(Task::embed, batch),
              near(0.01, ClearModel(tiny.model, ClearEngine::floating).run(Task::embed, batch)));
}

TEST(Masked, CostsDependOnTheShapeAloneAndRoundsNotOnTheBatch) {
  const TinyModel tiny = load_tiny("bert-classifier");
  SharedTrio trio(*tiny.model);
  const auto cost = [&](int records, int id, int length) {
    trio.run(Task::classify, TokenBatch{records, 16, std::vector(records * 16, id),
                                        std::vector(records * 16, 0), std::vector(records, length)});
    return std::tuple(trio.traffic.bytes, trio.traffic.online_bytes, trio.traffic.rounds);
  };
  EXPECT_EQ(cost(1, 7, 1), cost(1, 99, 16));
  EXPECT_EQ(std::get<2>(cost(5, 7, 9)), std::get<2>(cost(1, 7, 9)));
}

TEST(Masked, MatchesTransformersInTilesAndInTheSameRounds) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const Program program = inference_program(*tiny.model, Task::classify, tiny.batch);
  const Format& format = tiny.model->card.plan.tensor("classify.result");
  const Transcript whole = run_program(program);
  for (const std::size_t tile_bytes : {1 << 10, 1 << 15}) {
    const Transcript tiled = run_program(program, {.tile_bytes = tile_bytes});
    std::vector<float> logits;
    for (const std::int64_t logit : tiled.reveal(format.bits))
      logits.push_back(static_cast<float>(from_fixed(logit, format.fraction)));
    EXPECT_THAT(logits, near(0.02, tiny.logits));
    EXPECT_LE(tiled.traffic.rounds, whole.traffic.rounds);
  }
}

TEST(Masked, AnEvaluatorWaitsOnceARoundAndLaunchesAFewKernels) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const auto weights_of = fixed_weight_shares(*tiny.model);
  const Transcript loading = run_program([&](masked::Session& session) {
    weights_of(session.party(), session.device());
    return std::vector<Word>{};
  });
  const Transcript run = run_program(inference_program(*tiny.model, Task::classify, tiny.batch));
  for (const int party : {0, 1}) {
    // The last wait is for the result.
    EXPECT_LE(run.usage.at(party).waits, run.traffic.rounds + 1);
    EXPECT_LE(run.usage.at(party).launches - loading.usage.at(party).launches, 307);
  }
}

TEST(Masked, SmallStepsOnTheHostSendTheSameBitsAndLeaveTheDeviceAlone) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const Program program = inference_program(*tiny.model, Task::classify, tiny.batch);
  const std::unique_ptr<Device> card = make_cpu_device();
  const Transcript whole = run_program(program);
  const Transcript split =
      run_program(program, {.devices = {card.get(), nullptr, card.get()}, .uses_host = true});
  EXPECT_TRUE(split.views == whole.views);
  EXPECT_LT(split.usage[0].launches, whole.usage[0].launches * 3 / 4);
}

TEST(Masked, AClientGetsNothingAboutItsPadding) {
  TinyModel tiny = load_tiny("bert-tagger");
  for (std::size_t i = 0; i < tiny.batch.ids.size(); ++i) {
    if (static_cast<int>(i) % tiny.batch.tokens >= tiny.batch.lengths[i / tiny.batch.tokens])
      tiny.batch.ids[i] = 100;
  }
  const std::vector<float> logits = SharedTrio(*tiny.model).run(Task::tag, tiny.batch);
  EXPECT_THAT(logits, near(0.02, tiny.logits));
  for (std::size_t i = 0; i < logits.size(); ++i) {
    if (tiny.logits[i] == 0) {
      ASSERT_EQ(logits[i], 0);
    }
  }
}

TEST(Masked, RefusesSharesThatDoNotMatchTheCard) {
  const TinyModel tiny = load_tiny("bert-classifier");
  EXPECT_THAT([&] { SharedModel(tiny.model->card, 0, *make_cpu_device(), [] { return std::nullopt; }); },
              fails_with(ErrorKind::bad_input, "embeddings.words.weight"));
}

TEST(Masked, RefusesToMixSharingsOrCards) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const SharedTrio trio(*tiny.model);
  const auto run_with = [&](const SharedTrio& other) {
    const auto batch = share_batch(tiny.batch);
    run_three_parties([&](Peers& peers) {
      const SharedModel& model = (peers.self() == 2 ? other : trio).party(peers.self());
      static_cast<void>(model.run(peers, "test", Task::embed, batch.at(peers.self())));
    });
  };
  EXPECT_THAT([&] { run_with(SharedTrio(*tiny.model)); },
              fails_with(ErrorKind::cheating, "shares of the model"));
  tiny.model->card.config.activation = Activation::relu;
  EXPECT_THAT([&] { run_with(SharedTrio(*tiny.model)); }, fails_with(ErrorKind::cheating, "model cards"));
}

TEST(Masked, AnyWordsFromAClientEqualSomeValidInput) {
  const TinyModel tiny = load_tiny("bert-tagger");
  const int vocabulary = tiny.model->card.config.vocabulary;
  TokenBatch valid = {.records = 8, .tokens = 12};
  std::vector<Word> words(BatchShare{valid.records, valid.tokens}.words());
  std::generate(words.begin(), words.end(), std::mt19937_64(1));
  auto word = words.begin();
  for (int i = 0; i < 96; ++i)
    valid.ids.push_back(static_cast<int>(low_bits(*word++, index_bits(vocabulary)) % vocabulary));
  for (int i = 0; i < 96; ++i) valid.type_ids.push_back(static_cast<int>(*word++ % 2));
  for (int i = 0; i < 8; ++i) valid.lengths.push_back(std::min(12, static_cast<int>((*word++ - 1) % 16) + 1));

  const auto shares = share_replicated(words);
  EXPECT_THAT(
      SharedTrio(*tiny.model).run(Task::tag, {{{8, 12, shares[0]}, {8, 12, shares[1]}, {8, 12, shares[2]}}}),
      near(0.02, ClearModel(tiny.model, ClearEngine::floating).run(Task::tag, valid)));
}

TEST(Requests, AreRefusedBeyondTheModelsTasksTablesAndSizes) {
  const ModelCard card = read_card(tiny_folder("bert-classifier"));
  const auto refuses = [&](Task task, const TokenBatch& batch, const char* text) {
    EXPECT_THAT([&] { check_batch(card, task, batch); }, fails_with(ErrorKind::bad_input, text));
  };
  refuses(Task::tag, {1, 1, {5}, {0}, {1}}, "offers: classify, embed");
  refuses(Task::embed, {1, 65}, "the 64 that this model takes");
  refuses(Task::embed, {1 << 30, 64}, "takes 128 such records");
  refuses(Task::embed, {1, 2, {5}, {0}, {1}}, "wrong number");
  refuses(Task::embed, {1, 1, {5}, {0}, {0}}, "length");
  refuses(Task::embed, {1, 1, {card.config.vocabulary}, {0}, {1}}, "token id");
  refuses(Task::embed, {1, 1, {5}, {2}, {1}}, "type id");
}

/// The smallest model that has every operation, since an audit runs it thousands of times.
Model smallest_model(Task task) {
  Model model = {{.config = {.vocabulary = 5,
                             .token_types = 2,
                             .max_tokens = 3,
                             .width = 4,
                             .layers = 1,
                             .heads = 2,
                             .hidden_width = 3,
                             .normalize = true},
                  .tasks = {task},
                  .labels = {"no", "yes"}}};
  fill_and_prove(model);
  return model;
}

class WholeRequest : public testing::TestWithParam<Task> {};

INSTANTIATE_TEST_SUITE_P(Each, WholeRequest, testing::Values(Task::classify, Task::tag, Task::embed),
                         [](const auto& each) { return std::string(task_name(each.param)); });

TEST_P(WholeRequest, APartyWithTheClientSeesOnlyPadsAndTheResult) {
  const Model model = smallest_model(GetParam());
  const Program program = inference_program(model, GetParam(), {1, 3, {4, 1, 0}, {0, 1, 0}, {2}});
  const int bits = model.card.plan.tensor(std::string(task_name(GetParam())) + ".result").bits;
  for (int party = 0; party < kParties; ++party)
    EXPECT_EQ(audit(program, {.party = party, .result_bits = bits}), "");

  // The last keystream hides the result shares, which have nothing above the result's width.
  const Transcript honest = run_program(program);
  const Stream last = streams_hidden_from(masked::kHelper, honest).back();
  EXPECT_EQ(audit(program, {.party = masked::kHelper, .removed = last}), "");
  EXPECT_NE(audit(program, {.party = masked::kHelper, .removed = last, .result_bits = bits}), "");
  for (const View& view : honest.views) {
    EXPECT_EQ(view.result.size(), model.card.outputs_per_record(GetParam(), 3));
    EXPECT_THAT(view.result, testing::Each(testing::Le(ones(bits))));
  }
}

}  // namespace
}  // namespace tercet::test
