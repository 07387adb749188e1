#include "models/loading/llama_layout.h"

#include "models/loading/rotation.h"

namespace tercet {

DecoderConfig& read_llama_sizes(const Settings& file, CheckpointConfig& checkpoint,
                                const LlamaDefaults& usual) {
  ModelConfig& config = checkpoint.card.config;
  config.vocabulary = file.get<int>("vocab_size", usual.vocabulary);
  config.width = file.get<int>("hidden_size", 4096);
  config.layers = file.get<int>("num_hidden_layers", 32);
  config.heads = file.get<int>("num_attention_heads", 32);
  config.hidden_width = file.get<int>("intermediate_size", usual.hidden_width);
  config.norm_epsilon = file.get<double>("rms_norm_eps", 1e-6);
  config.activation = file.activation("hidden_act", "silu");
  DecoderConfig& decoder =
      begin_decoder(checkpoint, file.get<int>("max_position_embeddings", usual.positions));
  decoder.gated = true;
  decoder.key_heads = file.get<int>("num_key_value_heads", decoder.key_heads);
  decoder.head_width = file.get<int>("head_dim", usual.head_width.value_or(decoder.head_width));
  decoder.rotation = read_rotation(file, decoder.head_width, checkpoint.position_rows);
  return decoder;
}

DecoderConfig& read_llama_sizes(const GgufHeader& header, CheckpointConfig& checkpoint,
                                Rotation::Pairs pairs) {
  if (const char* fused = "blk.0.attn_qkv.weight"; header.has_tensor(fused))
    header.refuse("queries, keys and values in one tensor (", fused, ") are supported only for gpt2");
  checkpoint.card.config.norm_epsilon = header.get<double>("attention.layer_norm_rms_epsilon");
  checkpoint.card.config.activation = Activation::silu;
  DecoderConfig& decoder = begin_decoder(checkpoint, header);
  decoder.gated = true;
  decoder.query_key_value_bias = header.has_tensor("blk.0.attn_q.bias");
  decoder.rotation = read_rotation(header, decoder.head_width, pairs);
  return decoder;
}

LlamaLayer::LlamaLayer(StoredTensors& file, const ModelCard& card, int layer)
    : file_(file), card_(card), width_(card.config.width), layer_(layer) {}

std::string LlamaLayer::name(const char* in_folder, const char* in_gguf) const {
  return file_.is_gguf() ? concat("blk.", layer_, ".", in_gguf) : concat("layers.", layer_, ".", in_folder);
}

Affine LlamaLayer::norm(const char* in_folder, const char* in_gguf, std::size_t width) const {
  return file_.norm(name(in_folder, in_gguf), width, /*bias=*/false);
}

Projections LlamaLayer::projections() const {
  const DecoderConfig& decoder = decoder_of(card_);
  const std::size_t head_width = decoder.head_width;
  const std::size_t queries = card_.config.heads * head_width;
  const std::size_t keys = decoder.key_heads * head_width;
  const bool bias = decoder.query_key_value_bias;
  return {
      file_.linear(name("self_attn.q_proj", "attn_q"), queries, width_, bias),
      file_.linear(name("self_attn.k_proj", "attn_k"), keys, width_, bias),
      file_.linear(name("self_attn.v_proj", "attn_v"), keys, width_, bias),
      file_.linear(name("self_attn.o_proj", "attn_output"), width_, queries, decoder.attention_output_bias)};
}

Mlp LlamaLayer::mlp() const {
  const std::size_t hidden = card_.config.hidden_width;
  const bool bias = decoder_of(card_).mlp_bias;
  return {file_.linear(name("mlp.gate_proj", "ffn_gate"), hidden, width_, bias),
          file_.linear(name("mlp.up_proj", "ffn_up"), hidden, width_, bias),
          file_.linear(name("mlp.down_proj", "ffn_down"), width_, hidden, bias)};
}

Ref llama_attention(Network& net, Ref x, const LlamaLayer& layer) {
  const Affine norm = layer.attention_norm();
  return causal_attention(net, x, norm, layer.projections());
}

void build_llama(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint,
                 LlamaAttention attention) {
  const TokenMatrices tokens = find_token_matrices(file, checkpoint, "embed_tokens");
  Ref x = decoder_embeddings(net, tokens.words);
  while (net.next_layer()) {
    const LlamaLayer layer(file, checkpoint.card, net.layer());
    x = attention(net, x, layer);
    const Affine norm = layer.mlp_norm();
    x = mlp(net, x, norm, layer.mlp());
  }
  logits(net, x,
         file.norm(file.is_gguf() ? "output_norm" : "norm", checkpoint.card.config.width, /*bias=*/false),
         tokens.logits);
}

}  // namespace tercet
