#pragma once

#include <random>

#include "models/graph/usual_graph.h"
#include "models/model.h"
#include "models/tensors.h"

namespace tercet::test {

/// Two encoders and two decoders of one layer, which have every operation between them. Their weights are
/// the same on every machine, since nothing is folded into them.
inline std::vector<Model> awkward_models() {
  const ModelConfig config = {.vocabulary = 19,
                              .max_tokens = 9,
                              .width = 6,
                              .layers = 1,
                              .heads = 3,
                              .hidden_width = 11,
                              .norm_epsilon = 1e-5};
  std::vector<Model> models(4, {{.config = config}});
  const auto card = [&](std::size_t index, const char* name, std::vector<Task> tasks) -> ModelCard& {
    ModelCard& made = models.at(index).card;
    made.architecture = name;
    made.tasks = std::move(tasks);
    if (index < 2) made.labels = {"a", "b", "c"};
    return made;
  };
  card(0, "classifier", {Task::classify}).config.token_types = 2;
  ModelConfig& tagger = card(1, "tagger", {Task::tag, Task::embed}).config;
  tagger.activation = Activation::relu;
  tagger.pooling = Pooling::mean;
  tagger.normalize = true;
  ModelCard& gpt2 = card(2, "gpt2", {Task::generate, Task::score});
  gpt2.config.activation = Activation::gelu_tanh;
  gpt2.decoder = {.key_heads = 3, .head_width = 2};
  ModelCard& llama = card(3, "llama", {Task::generate, Task::score});
  llama.config.activation = Activation::silu;
  llama.decoder = {.key_heads = 1, .head_width = 4, .gated = true};
  llama.decoder->rotation = {.frequencies = {1, 0.125}};

  std::mt19937_64 random(1);
  for (Model& model : models) {
    model.card.graph = usual_graph(model.card);
    for (const auto& [name, rows, columns, use, digest] : list_tensors(model.card)) {
      Weight& weight = model.weights[name] = {rows, columns, std::vector<float>(rows * columns)};
      for (float& value : weight.values) value = static_cast<float>(random() % 1024) / 1000 - 0.5F;
    }
    prove_plan(model);
  }
  return models;
}

}  // namespace tercet::test
