// Finds a decoder's tensors under their Hugging Face or GGUF names, and folds them as models/decoder.h
// expects.

#include "core/error.h"
#include "models/loading/architectures.h"
#include "models/tensors.h"

namespace tercet {
namespace {

/// Where a format keeps each part. `layer` is followed by the layer's number and a dot.
struct Names {
  std::string words;
  std::string positions;
  std::string layer;
  std::string attention_norm;
  std::string query_key_value;  ///< GPT-2's, in place of the next three.
  std::string query;
  std::string key;
  std::string value;
  std::string attention_output;
  std::string mlp_norm;
  std::string gate;
  std::string up;
  std::string down;
  std::string final_norm;
  std::string logits = "lm_head";
  bool transposed = false;  ///< The layers' matrices have one row an input.
};

Names names_of(bool gguf, bool gpt2) {
  if (gguf) {
    return {.words = "token_embd",
            .positions = "position_embd",
            .layer = "blk.",
            .attention_norm = "attn_norm",
            .query_key_value = "attn_qkv",
            .query = "attn_q",
            .key = "attn_k",
            .value = "attn_v",
            .attention_output = "attn_output",
            .mlp_norm = "ffn_norm",
            .gate = "ffn_gate",
            .up = "ffn_up",
            .down = "ffn_down",
            .final_norm = "output_norm",
            .logits = "output"};
  }
  if (gpt2) {
    return {.words = "wte",
            .positions = "wpe",
            .layer = "h.",
            .attention_norm = "ln_1",
            .query_key_value = "attn.c_attn",
            .attention_output = "attn.c_proj",
            .mlp_norm = "ln_2",
            .up = "mlp.c_fc",
            .down = "mlp.c_proj",
            .final_norm = "ln_f",
            .transposed = true};
  }
  return {.words = "embed_tokens",
          .layer = "layers.",
          .attention_norm = "input_layernorm",
          .query = "self_attn.q_proj",
          .key = "self_attn.k_proj",
          .value = "self_attn.v_proj",
          .attention_output = "self_attn.o_proj",
          .mlp_norm = "post_attention_layernorm",
          .gate = "mlp.gate_proj",
          .up = "mlp.up_proj",
          .down = "mlp.down_proj",
          .final_norm = "norm"};
}

class DecoderLoader {
 public:
  DecoderLoader(StoredTensors& file, const CheckpointConfig& checkpoint, const DecoderConfig& decoder)
      : file_(file),
        checkpoint_(checkpoint),
        config_(checkpoint.card.config),
        decoder_(decoder),
        width_(config_.width),
        gpt2_(checkpoint.card.architecture == "gpt2"),
        names_(names_of(file.is_gguf(), gpt2_)) {}

  Weights find() && {
    // Of two tied matrices, a file may keep either.
    const auto own_or_tied = [&](const std::string& own, const std::string& other) {
      const bool tied =
          !checkpoint_.untied && !file_.contains(own + ".weight") && file_.contains(other + ".weight");
      return table(tied ? other : own, config_.vocabulary);
    };
    const WeightSource words = own_or_tied(names_.words, file_.is_gguf() ? names_.words : names_.logits);
    weights_.defer("embeddings.words.weight", gpt2_ ? centre_rows(words) : words);
    if (gpt2_) {
      const WeightSource positions = table(names_.positions, checkpoint_.position_rows);
      weights_.defer("embeddings.positions.weight", centre_rows(some_rows(positions, 0, config_.max_tokens)));
    }
    for (int layer = 0; layer < config_.layers; ++layer) {
      put_attention(concat(names_.layer, layer, "."), layer_name(layer) + ".attention");
      put_mlp(concat(names_.layer, layer, "."), layer_name(layer) + ".mlp");
    }
    put_linear(weights_, "logits",
               after_norm(norm(names_.final_norm), {own_or_tied(names_.logits, names_.words)}));
    return std::move(weights_);
  }

 private:
  WeightSource table(const std::string& name, std::size_t rows) {
    return file_.find(name + ".weight", {rows, width_});
  }

  Affine norm(const std::string& name) { return file_.norm(name, width_, gpt2_); }

  Affine linear(const std::string& name, std::size_t outputs, std::size_t inputs, bool bias) {
    if (!names_.transposed) return file_.linear(name, outputs, inputs, bias);
    return {transposed(file_.find(name + ".weight", {inputs, outputs})),
            file_.find(name + ".bias", {outputs})};
  }

  /// A layer whose outputs are added to the residual.
  void put_output(const std::string& block, const Affine& layer) {
    put_linear(weights_, block + ".output", gpt2_ ? centre_outputs(layer) : layer);
  }

  void put_attention(const std::string& from, const std::string& block) {
    const std::size_t queries = config_.heads * decoder_.head_width;
    const std::size_t keys = decoder_.key_heads * decoder_.head_width;
    const Affine input = norm(from + names_.attention_norm);
    const auto projection = [&](const std::string& name, std::size_t first, std::size_t outputs) {
      if (!gpt2_) return linear(from + name, outputs, width_, decoder_.query_key_value_bias);
      return some_outputs(linear(from + names_.query_key_value, queries + 2 * keys, width_, true), first,
                          outputs);
    };
    put_linear(weights_, block + ".query",
               after_norm(input, projection(names_.query, 0, queries), softmax_factor(decoder_.head_width)));
    put_linear(weights_, block + ".key", after_norm(input, projection(names_.key, queries, keys)));
    put_linear(weights_, block + ".value", after_norm(input, projection(names_.value, queries + keys, keys)));
    put_output(block,
               linear(from + names_.attention_output, width_, queries, decoder_.attention_output_bias));
  }

  void put_mlp(const std::string& from, const std::string& block) {
    const Affine input = norm(from + names_.mlp_norm);
    const auto projection = [&](const std::string& name) {
      return after_norm(input, linear(from + name, config_.hidden_width, width_, decoder_.mlp_bias));
    };
    if (decoder_.gated) put_linear(weights_, block + ".gate", projection(names_.gate));
    put_linear(weights_, block + ".up", projection(names_.up));
    put_output(block, linear(from + names_.down, width_, config_.hidden_width, decoder_.mlp_bias));
  }

  StoredTensors& file_;
  const CheckpointConfig& checkpoint_;
  const ModelConfig& config_;
  const DecoderConfig& decoder_;
  std::size_t width_;
  bool gpt2_;
  Names names_;
  Weights weights_;
};

}  // namespace

Weights find_decoder_weights(StoredTensors& file, const CheckpointConfig& checkpoint,
                             const DecoderConfig& decoder) {
  return DecoderLoader(file, checkpoint, decoder).find();
}

}  // namespace tercet
