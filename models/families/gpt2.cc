// GPT-2. Its norms are LayerNorms, so all that is added to the residual is centred.

#include "models/blocks/decoder.h"
#include "models/loading/decoder_config.h"
#include "models/loading/family.h"
#include "models/loading/gguf_header.h"
#include "models/loading/settings.h"

namespace tercet {
namespace {

void give_biases(DecoderConfig& decoder) {
  decoder.query_key_value_bias = decoder.attention_output_bias = decoder.mlp_bias = decoder.logit_bias = true;
}

void read_config(const Settings& file, CheckpointConfig& checkpoint) {
  file.require("scale_attn_weights", true);
  file.require("scale_attn_by_inverse_layer_idx", false);
  ModelConfig& config = checkpoint.card.config;
  config.vocabulary = file.get<int>("vocab_size", 50257);
  config.width = file.size("hidden_size", "n_embd", 768);
  config.layers = file.size("num_hidden_layers", "n_layer", 12);
  config.heads = file.size("num_attention_heads", "n_head", 12);
  config.hidden_width = file.get<int>("n_inner", 4 * std::min(config.width, 1 << 20));
  config.norm_epsilon = file.get<double>("layer_norm_epsilon", 1e-5);
  config.activation = file.activation("activation_function", "gelu_new");
  if (config.heads > 0 && config.width % config.heads != 0)
    file.refuse("a width of ", config.width, " cannot be split among ", config.heads, " heads");
  give_biases(begin_decoder(checkpoint, file.size("max_position_embeddings", "n_positions", 1024)));
  checkpoint.usual_stop_id = 50256;
  refuse_cache_window(file, config);
}

void read_gguf(const GgufHeader& header, CheckpointConfig& checkpoint) {
  header.refuse_tensor(kRotationDivisors, "llama");
  checkpoint.card.config.norm_epsilon = header.get<double>("attention.layer_norm_epsilon");
  checkpoint.card.config.activation = Activation::gelu_tanh;
  give_biases(begin_decoder(checkpoint, header));
}

/// The tensors of one layer, each by its name in a folder and in GGUF.
struct Layer {
  StoredTensors& file;
  int number;
  std::size_t width;

  [[nodiscard]] std::string name(const char* in_folder, const char* in_gguf) const {
    return file.is_gguf() ? concat("blk.", number, ".", in_gguf) : concat("h.", number, ".", in_folder);
  }

  [[nodiscard]] Affine norm(const char* in_folder, const char* in_gguf) const {
    return file.norm(name(in_folder, in_gguf), width);
  }

  /// In a folder, the matrices have one row an input.
  [[nodiscard]] Affine linear(const char* in_folder, const char* in_gguf, std::size_t outputs,
                              std::size_t inputs) const {
    const std::string own = name(in_folder, in_gguf);
    if (file.is_gguf()) return file.linear(own, outputs, inputs);
    return {transposed(file.find(own + ".weight", {inputs, outputs})), file.find(own + ".bias", {outputs}),
            outputs};
  }
};

void build(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) {
  const ModelConfig& config = checkpoint.card.config;
  const DecoderConfig& decoder = decoder_of(checkpoint.card);
  const std::size_t width = config.width;
  const std::size_t head_width = decoder.head_width;
  const std::size_t queries = config.heads * head_width;
  const std::size_t keys = decoder.key_heads * head_width;

  const TokenMatrices tokens = find_token_matrices(file, checkpoint, "wte");
  const WeightSource positions = file.find(file.is_gguf() ? "position_embd.weight" : "wpe.weight",
                                           {static_cast<std::size_t>(checkpoint.position_rows), width});
  Ref x = decoder_embeddings(net, centre_rows(tokens.words),
                             centre_rows(some_rows(positions, 0, config.max_tokens)));
  while (net.next_layer()) {
    const Layer layer = {file, net.layer(), width};
    const Affine attention_norm = layer.norm("ln_1", "attn_norm");
    const Affine fused = layer.linear("attn.c_attn", "attn_qkv", queries + 2 * keys, width);
    x = causal_attention(net, x, attention_norm,
                         {some_outputs(fused, 0, queries), some_outputs(fused, queries, keys),
                          some_outputs(fused, queries + keys, keys),
                          centre_outputs(layer.linear("attn.c_proj", "attn_output", width, queries))});
    const Affine mlp_norm = layer.norm("ln_2", "ffn_norm");
    x = mlp(net, x, mlp_norm,
            {.up = layer.linear("mlp.c_fc", "ffn_up", config.hidden_width, width),
             .down = centre_outputs(layer.linear("mlp.c_proj", "ffn_down", width, config.hidden_width))});
  }
  logits(net, x, file.norm(file.is_gguf() ? "output_norm" : "ln_f", width), tokens.logits);
}

}  // namespace

ModelFamily gpt2_family() {
  return {.name = "gpt2",
          .decodes = true,
          .tensor_prefix = "transformer.",
          .tokenizer_class = "GPT2Tokenizer",
          .read_config = read_config,
          .read_gguf = read_gguf,
          .build = build};
}

}  // namespace tercet
