#include "models/encoder.h"

#include <cmath>

namespace tercet {
namespace {

Value layer_norm(Engine& engine, const ModelConfig& config, const Value& x, const std::string& name) {
  return engine.norm(x, {.epsilon = config.norm_epsilon, .length = std::sqrt(config.width)}, name + ".norm");
}

/// norm(x + block's output), where `x` is the block's input.
Value residual(Engine& engine, const ModelConfig& config, const Value& x, const Value& hidden,
               const std::string& block) {
  const Value output = engine.linear(hidden, block + ".output");
  return layer_norm(engine, config, engine.add(engine.scale(x, block + ".skip"), output, block + ".sum"),
                    block);
}

Value embeddings(Engine& engine, const ModelConfig& config, const Inputs& inputs) {
  const Value words = engine.embed(inputs.ids, "embeddings.words");
  Value x = engine.add(words, engine.positions(inputs.ids, "embeddings.positions"), "embeddings.placed");
  if (config.token_types > 0)
    x = engine.add(x, engine.embed(inputs.type_ids, "embeddings.types"), "embeddings.typed");
  return layer_norm(engine, config, x, "embeddings");
}

/// The new states of `queries`, which are some or all of the tokens `x`.
Value attend(Engine& engine, const ModelConfig& config, const Value& queries, const Value& x,
             const Value& present, const std::string& layer) {
  const std::string attention = layer + ".attention";
  const Value q = engine.linear(queries, attention + ".query");
  const Value k = engine.linear(x, attention + ".key");
  const Value v = engine.linear(x, attention + ".value");
  const Value context =
      engine.attention(q, k, v, {static_cast<std::size_t>(config.heads), present}, attention + ".context");
  return residual(engine, config, queries, context, attention);
}

Value feed_forward(Engine& engine, const ModelConfig& config, const Value& attended,
                   const std::string& layer) {
  const std::string mlp = layer + ".mlp";
  const Value hidden =
      engine.activate(engine.linear(attended, mlp + ".up"), config.activation, mlp + ".hidden");
  return residual(engine, config, attended, hidden, mlp);
}

}  // namespace

bool reads_first_token_only(const ModelConfig& config, Task task) {
  return task == Task::classify || (task == Task::embed && config.pooling == Pooling::first);
}

Value encode(Engine& engine, const ModelConfig& config, const Inputs& inputs, bool first_only,
             const Cut* cut) {
  Value x = embeddings(engine, config, inputs);
  Value present = inputs.present;
  for (int layer = 0; layer < config.layers; ++layer) {
    const Value queries = first_only && layer + 1 == config.layers ? engine.first_token(x) : x;
    x = attend(engine, config, queries, x, present, layer_name(layer));
    if (cut != nullptr && cut->layer == layer) {
      x = cut->replace(x);
      present = cut->present;
    }
    x = feed_forward(engine, config, x, layer_name(layer));
  }
  return x;
}

Value apply_head(Engine& engine, const ModelConfig& config, Task task, const Value& states,
                 const Inputs& inputs) {
  if (task == Task::classify) {
    const Value dense = engine.linear(engine.first_token(states), "classify.dense");
    const Value hidden = engine.activate(dense, config.head_activation, "classify.hidden");
    return engine.finish(engine.linear(hidden, "classify.output"), "classify.result");
  }
  if (task == Task::tag) {
    return engine.finish(
        engine.clear_padding(engine.linear(states, "tag.output"), inputs.present, "tag.cleared"),
        "tag.result");
  }
  const Value pooled = config.pooling == Pooling::first
                           ? engine.first_token(states)
                           : engine.mean(states, inputs.present, inputs.pooled_from, "embed.mean");
  Value embedding = engine.scale(pooled, "embed.output");
  if (config.normalize) embedding = engine.norm(embedding, {.epsilon = 0, .length = 1}, "embed.unit");
  if (config.kept_width > 0) embedding = engine.linear(embedding, "embed.kept");
  return engine.finish(embedding, "embed.result");
}

Value forward(Engine& engine, const ModelConfig& config, Task task, const Inputs& inputs, const Cut* cut) {
  const Value states = encode(engine, config, inputs, reads_first_token_only(config, task), cut);
  Inputs after = inputs;
  if (cut != nullptr) after.present = cut->present;
  return apply_head(engine, config, task, states, after);
}

std::vector<TensorInfo> list_encoder_tensors(const ModelCard& card) {
  const ModelConfig& config = card.config;
  const std::size_t width = config.width;
  std::vector<TensorInfo> tensors;
  const auto add_linear = [&](const std::string& name, std::size_t outputs, std::size_t inputs) {
    tensors.push_back({name + ".weight", outputs, inputs, WeightUse::matrix});
    tensors.push_back({name + ".bias", 1, outputs});
  };
  const auto add_vectors = [&](const std::string& name, std::initializer_list<const char*> parts) {
    for (const char* part : parts) tensors.push_back({name + part, 1, width});
  };

  tensors.push_back(
      {"embeddings.words.weight", static_cast<std::size_t>(config.vocabulary), width, WeightUse::table});
  tensors.push_back({"embeddings.positions.weight", static_cast<std::size_t>(config.max_tokens), width});
  if (config.token_types > 0) {
    tensors.push_back(
        {"embeddings.types.weight", static_cast<std::size_t>(config.token_types), width, WeightUse::table});
  }
  for (int layer = 0; layer < config.layers; ++layer) {
    const std::string name = layer_name(layer);
    for (const char* part : {".query", ".key", ".value", ".output"})
      add_linear(name + ".attention" + part, width, width);
    add_linear(name + ".mlp.up", config.hidden_width, width);
    add_linear(name + ".mlp.output", width, config.hidden_width);
    for (const char* skip : {".attention.skip", ".mlp.skip"})
      add_vectors(name + skip, {".gain", ".bias", ".centre"});
  }
  if (card.offers(Task::embed)) add_vectors("embed.output", {".gain", ".bias"});
  if (card.offers(Task::embed) && config.kept_width > 0)
    tensors.push_back(
        {"embed.kept.weight", static_cast<std::size_t>(config.kept_width), width, WeightUse::matrix});
  if (card.offers(Task::tag)) add_linear("tag.output", card.labels.size(), width);
  if (card.offers(Task::classify)) {
    add_linear("classify.dense", width, width);
    add_linear("classify.output", card.labels.size(), width);
  }
  return tensors;
}

}  // namespace tercet
