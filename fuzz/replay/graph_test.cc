// Graphs that are rewired at random. The fuzzer's own changes to JSON seldom leave one that a party accepts.

#include "models/graph/graph.h"

#include <gmock/gmock.h>

#include <random>

#include "fuzz/graphs.h"
#include "fuzz/target.h"
#include "models/graph/operations.h"
#include "runtime/encode/clear_model.h"
#include "tests/models/fixtures/shared_trio.h"

namespace tercet::fuzz {
namespace {

ModelCard rewired(ModelCard card, std::mt19937& random) {
  Graph changed = *card.graph;
  for (unsigned changes = 1 + random() % 3; changes > 0; --changes) {
    const std::size_t index = 1 + random() % (changed.nodes.size() - 1);
    Node& node = changed.nodes[index];
    if (random() % 2 == 0) node.op = static_cast<Op>(random() % (static_cast<unsigned>(Op::finish) + 1));
    node.inputs.resize(operation(node.op).inputs, index - 1);
    if (!node.inputs.empty() && random() % 2 == 0)
      node.inputs[random() % node.inputs.size()] = random() % index;
  }
  card.graph = std::make_shared<Graph>(std::move(changed));
  return card;
}

TEST(RewiredGraphs, AreRefusedOrKeepRecordsApartAndCrossEachCut) {
  std::mt19937 random(1);
  for (const ModelCard& card : small_graphs()) {
    int accepted = 0;
    for (int trial = 0; trial < 600; ++trial) {
      const std::string json = card_to_json(rewired(card, random));
      ASSERT_NO_THROW(accepted += accepts(graph, {{"card", json}}) ? 1 : 0) << json;
    }
    EXPECT_GT(accepted, 30);
    EXPECT_LT(accepted, 300);
  }
}

TEST(RewiredGraphs, GiveTheCleartextsResultOnShares) {
  std::mt19937 random(2);
  const TokenBatch batch = {2, 3, {1, 6, 2, 3, 0, 0}, {0, 1, 1, 0, 0, 0}, {3, 1}};
  for (int compared = 0; compared < 150;) {
    const std::string json = card_to_json(rewired(small_graphs().front(), random));
    std::shared_ptr<Model> model;
    try {
      model = std::make_shared<Model>(with_weights(card_from_json(json)));
      prove_plan(*model);
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::bad_input) << error.what();
      continue;
    }
    const Task task = model->card.tasks[compared++ % 3];
    const std::vector<float> expected = ClearModel(model, ClearEngine::floating).run(task, batch);
    for (const Protocol protocol : {Protocol::masked, Protocol::replicated}) {
      ASSERT_THAT(test::SharedTrio(*model, protocol).run(task, batch),
                  testing::Pointwise(testing::FloatNear(0.1), expected))
          << json;
    }
  }
}

}  // namespace
}  // namespace tercet::fuzz
