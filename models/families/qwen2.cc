// Qwen2: Llama with a bias on the queries, keys and values.

#include "models/loading/llama_layout.h"

namespace tercet {
namespace {

void read_config(const Settings& file, CheckpointConfig& checkpoint) {
  DecoderConfig& decoder =
      read_llama_sizes(file, checkpoint, {.vocabulary = 151936, .hidden_width = 22016, .positions = 32768});
  decoder.query_key_value_bias = true;
  refuse_layer_windows(file, checkpoint.card.config);
}

void read_gguf(const GgufHeader& header, CheckpointConfig& checkpoint) {
  header.refuse_tensor(kRotationDivisors, "llama");
  read_llama_sizes(header, checkpoint, Rotation::Pairs::halves);
}

void build(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) {
  build_llama(net, file, checkpoint, llama_attention);
}

}  // namespace

ModelFamily qwen2_family() {
  return {.name = "qwen2",
          .decodes = true,
          .tensor_prefix = "model.",
          .tokenizer_class = "Qwen2Tokenizer",
          .read_config = read_config,
          .read_gguf = read_gguf,
          .build = build};
}

}  // namespace tercet
