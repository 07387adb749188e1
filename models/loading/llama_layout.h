#pragma once

// What the families that are laid out as Llama is have in common.

#include "models/blocks/decoder.h"
#include "models/loading/decoder_config.h"
#include "models/loading/family.h"
#include "models/loading/gguf_header.h"
#include "models/loading/settings.h"

namespace tercet {

struct LlamaDefaults {
  int vocabulary = 0;
  int hidden_width = 0;
  int positions = 0;
  std::optional<int> head_width{};  ///< Or else the width over the heads.
};

/// These read all but which layers have a bias; the second reads that of the queries, keys and values.
DecoderConfig& read_llama_sizes(const Settings& file, CheckpointConfig& checkpoint,
                                const LlamaDefaults& usual);
DecoderConfig& read_llama_sizes(const GgufHeader& header, CheckpointConfig& checkpoint,
                                Rotation::Pairs pairs);

/// The tensors of one layer, in either format.
class LlamaLayer {
 public:
  LlamaLayer(StoredTensors& file, const ModelCard& card, int layer);

  /// By its name in a folder, and in GGUF.
  [[nodiscard]] Affine norm(const char* in_folder, const char* in_gguf, std::size_t width) const;

  [[nodiscard]] Affine attention_norm() const { return norm("input_layernorm", "attn_norm", width_); }
  [[nodiscard]] Affine mlp_norm() const { return norm("post_attention_layernorm", "ffn_norm", width_); }
  [[nodiscard]] Projections projections() const;
  [[nodiscard]] Mlp mlp() const;

 private:
  [[nodiscard]] std::string name(const char* in_folder, const char* in_gguf) const;

  StoredTensors& file_;
  const ModelCard& card_;
  std::size_t width_;
  int layer_;
};

/// x + attention(norm(x)), for one layer.
using LlamaAttention = Ref (*)(Network& net, Ref x, const LlamaLayer& layer);
Ref llama_attention(Network& net, Ref x, const LlamaLayer& layer);

/// The embeddings, the layers and the logits.
void build_llama(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint,
                 LlamaAttention attention);

}  // namespace tercet
