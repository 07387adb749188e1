// Qwen3: Llama with an RMSNorm on each head of the queries and keys, before they are rotated.

#include "models/loading/llama_layout.h"

namespace tercet {
namespace {

void read_config(const Settings& file, CheckpointConfig& checkpoint) {
  DecoderConfig& decoder = read_llama_sizes(
      file, checkpoint, {.vocabulary = 151936, .hidden_width = 22016, .positions = 32768, .head_width = 128});
  decoder.query_key_value_bias = decoder.attention_output_bias = file.get<bool>("attention_bias", false);
  refuse_layer_windows(file, checkpoint.card.config);
}

void read_gguf(const GgufHeader& header, CheckpointConfig& checkpoint) {
  header.refuse_tensor(kRotationDivisors, "llama");
  read_llama_sizes(header, checkpoint, Rotation::Pairs::halves);
}

/// The gain cannot be folded into a later layer, since the rotation lies between.
Ref norm_heads(Network& net, Ref x, const std::string& name, const Affine& norm, double factor = 1) {
  const std::size_t heads = net.node(x).width / norm.outputs;
  return net.scale(net.norm(x, name + "_norm", {.parts = heads}), name + "_gain",
                   {repeated(norm.weight, heads, factor)});
}

Ref attention(Network& net, Ref x, const LlamaLayer& layer) {
  const int head_width = decoder_of(net.card()).head_width;
  const Normed input = {net.norm(x, "attention.norm"), layer.attention_norm()};
  const Projections weights = layer.projections();
  Ref q = net.linear(input, "attention.query", weights.query);
  q = norm_heads(net, q, "attention.query", layer.norm("self_attn.q_norm", "attn_q_norm", head_width),
                 softmax_factor(head_width));
  Ref k = net.linear(input, "attention.key", weights.key);
  k = norm_heads(net, k, "attention.key", layer.norm("self_attn.k_norm", "attn_k_norm", head_width));
  return add_attention(net, x, q, k, net.linear(input, "attention.value", weights.value), weights.output);
}

void build(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) {
  build_llama(net, file, checkpoint, attention);
}

}  // namespace

ModelFamily qwen3_family() {
  return {.name = "qwen3",
          .decodes = true,
          .tensor_prefix = "model.",
          .tokenizer_class = "Qwen2Tokenizer",
          .read_config = read_config,
          .read_gguf = read_gguf,
          .build = build};
}

}  // namespace tercet
