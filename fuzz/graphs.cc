#include "fuzz/graphs.h"

#include <random>

#include "models/graph/graph.h"
#include "models/graph/usual_graph.h"
#include "models/tensors.h"

namespace tercet::fuzz {

std::vector<ModelCard> small_graphs() {
  const ModelConfig sizes = {.vocabulary = 7,
                             .max_tokens = 4,
                             .width = 4,
                             .layers = 2,
                             .heads = 2,
                             .hidden_width = 4,
                             .norm_epsilon = 1e-3};
  ModelCard encoder = {
      .config = sizes, .tasks = {Task::embed, Task::classify, Task::tag}, .labels = {"a", "b", "c", "d"}};
  encoder.config.token_types = 2;
  encoder.config.normalize = true;
  const ModelCard plain = {.config = sizes,
                           .decoder = DecoderConfig{.key_heads = 2, .head_width = 2, .mlp_bias = true},
                           .tasks = {Task::generate, Task::score}};
  ModelCard rotated = plain;
  rotated.decoder = {
      .key_heads = 2, .head_width = 2, .gated = true, .rotation = Rotation{.frequencies = {1}}};

  std::vector<ModelCard> cards = {encoder, plain, rotated};
  for (ModelCard& card : cards) {
    Graph graph = *usual_graph(card);
    for (Node& node : graph.nodes) {
      if (node.op == Op::attention && !card.decoder) node.reach = 1;
      if (node.name == "layer.0.mlp.norm") node.parts = 2;
    }
    card.graph = std::make_shared<Graph>(std::move(graph));
  }
  return cards;
}

Model with_weights(const ModelCard& card) {
  std::minstd_rand random(1);
  Model model = {card};
  for (const TensorInfo& tensor : list_tensors(card)) {
    Weight& weight = model.weights[tensor.name] = {tensor.rows, tensor.columns,
                                                   std::vector<float>(tensor.rows * tensor.columns)};
    for (float& value : weight.values) value = static_cast<float>(random() % 2000) / 1000 - 1;
  }
  return model;
}

}  // namespace tercet::fuzz
