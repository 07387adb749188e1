// Llama, and the models that keep its layout, such as SmolLM2 and TinyLlama.

#include "models/loading/llama_layout.h"

namespace tercet {
namespace {

void read_config(const Settings& file, CheckpointConfig& checkpoint) {
  DecoderConfig& decoder =
      read_llama_sizes(file, checkpoint, {.vocabulary = 32000, .hidden_width = 11008, .positions = 2048});
  decoder.query_key_value_bias = decoder.attention_output_bias = file.get<bool>("attention_bias", false);
  decoder.mlp_bias = file.get<bool>("mlp_bias", false);
  checkpoint.usual_stop_id = 2;
  refuse_cache_window(file, checkpoint.card.config);
}

void read_gguf(const GgufHeader& header, CheckpointConfig& checkpoint) {
  // The converter reorders the rows of the queries and keys.
  DecoderConfig& decoder = read_llama_sizes(header, checkpoint, Rotation::Pairs::adjacent);
  decoder.attention_output_bias = header.has_tensor("blk.0.attn_output.bias");
  decoder.mlp_bias = header.has_tensor("blk.0.ffn_up.bias");
}

void build(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) {
  build_llama(net, file, checkpoint, llama_attention);
}

}  // namespace

ModelFamily llama_family() {
  return {.name = "llama",
          .decodes = true,
          .tensor_prefix = "model.",
          .tokenizer_class = "LlamaTokenizer",
          .read_config = read_config,
          .read_gguf = read_gguf,
          .build = build};
}

}  // namespace tercet
