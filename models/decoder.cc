#include "models/decoder.h"

#include <cmath>

namespace tercet {
namespace {

class Decoder {
 public:
  Decoder(DecoderEngine& engine, const ModelConfig& config, const DecoderConfig& decoder,
          const DecoderInputs& inputs)
      : engine_(engine), config_(config), decoder_(decoder), inputs_(inputs) {}

  std::optional<Value> logits() {
    Value x = embeddings();
    for (int layer = 0; layer < config_.layers; ++layer) {
      const std::string name = layer_name(layer);
      x = engine_.add(x, attention(x, layer, name + ".attention"), name + ".attention.sum");
      if (layer + 1 == config_.layers) {
        // Every cache is written now, so only the wanted tokens go on.
        if (inputs_.wanted.empty()) return std::nullopt;
        x = engine_.take_tokens(x, inputs_.wanted);
      }
      x = engine_.add(x, mlp(x, name + ".mlp"), name + ".mlp.sum");
    }
    return engine_.linear(norm(x, "final"), "logits");
  }

 private:
  Value embeddings() {
    Value words = engine_.embed(inputs_.ids, "embeddings.words");
    if (decoder_.rotation) return words;
    return engine_.add(words, engine_.embed(inputs_.positions, "embeddings.positions"), "embeddings.placed");
  }

  Value norm(const Value& x, const std::string& block) {
    return engine_.norm(x, {.epsilon = config_.norm_epsilon, .length = std::sqrt(config_.width)},
                        block + ".norm");
  }

  Value attention(const Value& x, int layer, const std::string& block) {
    const Value normed = norm(x, block);
    const Value q = placed(engine_.linear(normed, block + ".query"), block + ".query");
    const Value k = placed(engine_.linear(normed, block + ".key"), block + ".key");
    const Value v = engine_.linear(normed, block + ".value");
    const CausalOptions options = {.heads = static_cast<std::size_t>(config_.heads),
                                   .key_heads = static_cast<std::size_t>(decoder_.key_heads),
                                   .layer = static_cast<std::size_t>(layer),
                                   .stretches = inputs_.stretches};
    return engine_.linear(engine_.causal_attention(q, k, v, options, block + ".context"), block + ".output");
  }

  Value placed(const Value& x, const std::string& name) {
    return decoder_.rotation ? engine_.rotate(x, *decoder_.rotation, inputs_.stretches, name + ".rotated")
                             : x;
  }

  Value mlp(const Value& x, const std::string& block) {
    const Value normed = norm(x, block);
    Value hidden = engine_.activate(engine_.linear(normed, block + (decoder_.gated ? ".gate" : ".up")),
                                    config_.activation, block + ".hidden");
    if (decoder_.gated)
      hidden = engine_.multiply(hidden, engine_.linear(normed, block + ".up"), block + ".gated");
    return engine_.linear(hidden, block + ".output");
  }

  DecoderEngine& engine_;
  const ModelConfig& config_;
  const DecoderConfig& decoder_;
  const DecoderInputs& inputs_;
};

}  // namespace

std::optional<Value> decode(DecoderEngine& engine, const ModelConfig& config, const DecoderConfig& decoder,
                            const DecoderInputs& inputs) {
  return Decoder(engine, config, decoder, inputs).logits();
}

Value finish_logits(DecoderEngine& engine, const Value& logits) {
  return engine.finish(logits, "logits.result");
}

std::vector<TensorInfo> list_decoder_tensors(const ModelConfig& config, const DecoderConfig& decoder) {
  const std::size_t width = config.width;
  const std::size_t vocabulary = config.vocabulary;
  const std::size_t queries = config.heads * decoder.head_width;
  const std::size_t keys = decoder.key_heads * decoder.head_width;
  std::vector<TensorInfo> tensors = {{"embeddings.words.weight", vocabulary, width, WeightUse::table}};
  const auto add_linear = [&](const std::string& name, std::size_t outputs, std::size_t inputs, bool bias) {
    tensors.push_back({name + ".weight", outputs, inputs, WeightUse::matrix});
    if (bias) tensors.push_back({name + ".bias", 1, outputs});
  };

  if (!decoder.rotation) {
    tensors.push_back({"embeddings.positions.weight", static_cast<std::size_t>(config.max_tokens), width,
                       WeightUse::table});
  }
  for (int layer = 0; layer < config.layers; ++layer) {
    const std::string name = layer_name(layer);
    add_linear(name + ".attention.query", queries, width, decoder.query_key_value_bias);
    add_linear(name + ".attention.key", keys, width, decoder.query_key_value_bias);
    add_linear(name + ".attention.value", keys, width, decoder.query_key_value_bias);
    add_linear(name + ".attention.output", width, queries, decoder.attention_output_bias);
    if (decoder.gated) add_linear(name + ".mlp.gate", config.hidden_width, width, decoder.mlp_bias);
    add_linear(name + ".mlp.up", config.hidden_width, width, decoder.mlp_bias);
    add_linear(name + ".mlp.output", width, config.hidden_width, decoder.mlp_bias);
  }
  add_linear("logits", vocabulary, width, decoder.logit_bias);
  return tensors;
}

}  // namespace tercet
