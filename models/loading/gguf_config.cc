// Reads a decoder's shape from the header of a GGUF file.

#include <algorithm>

#include "core/error.h"
#include "models/gguf/gguf.h"
#include "models/loading/decoder_config.h"
#include "models/tokenizer/gguf_roles.h"

namespace tercet {
namespace {

/// The settings whose keys begin with the architecture's name.
class Header {
 public:
  explicit Header(const Gguf& file) : file_(file), tensors_(file.names()) {
    const auto* architecture = file.find<std::string>("general.architecture");
    if (architecture == nullptr) refuse("it has no \"general.architecture\"");
    architecture_ = *architecture;
  }

  [[nodiscard]] const Gguf& file() const { return file_; }
  [[nodiscard]] const std::string& architecture() const { return architecture_; }

  [[nodiscard]] bool has_tensor(const std::string& name) const {
    return std::find(tensors_.begin(), tensors_.end(), name) != tensors_.end();
  }

  template <class Type>
  [[nodiscard]] Type get(const char* key, std::optional<Type> otherwise = std::nullopt) const {
    if (const Type* value = file_.find<Type>(concat(architecture_, ".", key))) return *value;
    if (!otherwise) refuse("it has no \"", architecture_, ".", key, "\"");
    return *otherwise;
  }

  [[nodiscard]] int size(const char* key, std::optional<std::int64_t> otherwise = std::nullopt) const {
    return usable(key, get<std::int64_t>(key, otherwise));
  }

  /// A size that may also be a list, with an entry for each layer.
  [[nodiscard]] int layer_size(const char* key, std::optional<std::int64_t> otherwise = std::nullopt) const {
    const auto found = file_.settings().find(concat(architecture_, ".", key));
    const auto* list =
        found == file_.settings().end() ? nullptr : std::get_if<std::vector<std::int64_t>>(&found->second);
    if (list == nullptr) return size(key, otherwise);
    if (list->empty() || std::ssize(*list) != size("block_count") ||
        std::ranges::count(*list, list->front()) != std::ssize(*list))
      refuse("layers of different sizes (", key, ") are not supported");
    return usable(key, list->front());
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorKind::bad_input, "cannot use ", file_.path().string(), ": ", parts...);
  }

 private:
  [[nodiscard]] int usable(const char* key, std::int64_t value) const {
    if (value < 0 || value > 1 << 30) refuse("its \"", architecture_, ".", key, "\" is not a usable size");
    return static_cast<int>(value);
  }

  const Gguf& file_;
  std::vector<std::string> tensors_;
  std::string architecture_;
};

int read_vocabulary(const Header& header) {
  const std::string table = "token_embd.weight";
  if (!header.has_tensor(table)) header.refuse("it has no tensor ", table, ". It may hold only a tokenizer.");
  const std::vector<std::size_t> shape = header.file().shape(table);
  if (shape.size() != 2) header.refuse("its tensor ", table, " is not a matrix");
  const auto* tokens = header.file().find<std::vector<std::string>>("tokenizer.ggml.tokens");
  if (tokens != nullptr && tokens->size() > shape[0])
    header.refuse("it has ", tokens->size(), " tokens, but only ", shape[0], " rows in ", table);
  return static_cast<int>(std::min<std::size_t>(shape[0], 1 << 30));
}

Rotation read_rotation(const Header& header, int head_width) {
  if (const int rotated = header.size("rope.dimension_count", head_width); rotated != head_width) {
    header.refuse("rotating ", rotated, " of each head's ", head_width,
                  " columns (rope.dimension_count) is not supported");
  }
  const auto kind = header.get<std::string>("rope.scaling.type", "linear");
  if (kind != "linear" && kind != "none")
    header.refuse("rope.scaling.type \"", kind, "\" is not supported (supported: none, linear)");
  if (header.get<double>("rope.scaling.attn_factor", 1) != 1)
    header.refuse("rope.scaling.attn_factor is not supported");
  const auto factor = header.get<double>("rope.scaling.factor", header.get<double>("rope.scale_linear", 0));

  // Llama's converter reorders the rows of the queries and keys, and Qwen2's does not.
  const auto pairs = header.architecture() == "llama" ? Rotation::Pairs::adjacent : Rotation::Pairs::halves;
  Rotation rotation = plain_rotation(pairs, head_width, header.get<double>("rope.freq_base", 10000));
  std::vector<double>& frequencies = rotation.frequencies;
  if (kind == "linear" && factor != 0) {
    for (double& frequency : frequencies) frequency /= factor;
  }
  if (header.has_tensor(kRotationDivisors)) {
    if (header.file().shape(kRotationDivisors) != std::vector{frequencies.size()})
      header.refuse("its tensor ", kRotationDivisors, " must have ", frequencies.size(), " values");
    const std::vector<float> divisors = header.file().read(kRotationDivisors);
    for (std::size_t pair = 0; pair < divisors.size(); ++pair) frequencies[pair] /= divisors[pair];
  }
  return rotation;
}

void read_heads(const Header& header, DecoderConfig& decoder) {
  decoder.key_heads = header.layer_size("attention.head_count_kv", decoder.key_heads);
  decoder.head_width = header.size("attention.key_length", decoder.head_width);
  if (header.size("attention.value_length", decoder.head_width) != decoder.head_width)
    header.refuse("keys and values of different widths (attention.value_length) are not supported");
}

void read_llama(const Header& header, DecoderConfig& decoder) {
  if (const char* fused = "blk.0.attn_qkv.weight"; header.has_tensor(fused))
    header.refuse("queries, keys and values in one tensor (", fused, ") are supported only for gpt2");
  const bool llama = header.architecture() == "llama";
  decoder.query_key_value_bias = header.has_tensor("blk.0.attn_q.bias");
  decoder.attention_output_bias = llama && header.has_tensor("blk.0.attn_output.bias");
  decoder.mlp_bias = llama && header.has_tensor("blk.0.ffn_up.bias");
  decoder.rotation = read_rotation(header, decoder.head_width);
}

void refuse_variants(const Header& header) {
  if (const auto* type = header.file().find<std::string>("general.type");
      type != nullptr && *type == "adapter") {
    header.refuse("it is an adapter (general.type), not a model. Merge it into its base model with ",
                  "llama-export-lora, and give that file.");
  }
  if (header.size("expert_count", 0) > 0)
    header.refuse("a mixture of experts (expert_count) is not supported");
  if (!header.get<bool>("attention.causal", true))
    header.refuse("attention that is not causal (attention.causal) is not supported");
  if (header.size("nextn_predict_layers", 0) > 0)
    header.refuse("layers that predict further tokens (nextn_predict_layers) are not supported");
  if (header.architecture() != "llama" && header.has_tensor(kRotationDivisors))
    header.refuse("the tensor ", kRotationDivisors, " is supported only for llama");
  const char* suppress = "tokenizer.ggml.suppress_tokens";
  if (const auto* ids = header.file().find<std::vector<std::int64_t>>(suppress);
      ids != nullptr && !ids->empty())
    header.refuse("tokens that must never be generated (", suppress, ") are not supported");
}

}  // namespace

CheckpointConfig read_gguf_config(const Gguf& file) {
  const Header header(file);
  if (!is_decoder_architecture(header.architecture())) {
    header.refuse("the architecture \"", header.architecture(),
                  "\" is not supported (supported in GGUF: gpt2, llama, qwen2)");
  }
  refuse_variants(header);
  const bool gpt2 = header.architecture() == "gpt2";
  CheckpointConfig checkpoint = {.card = {.architecture = header.architecture()}};
  ModelConfig& config = checkpoint.card.config;
  config.vocabulary = read_vocabulary(header);
  config.width = header.size("embedding_length");
  config.layers = header.size("block_count");
  config.heads = header.layer_size("attention.head_count");
  config.hidden_width = header.layer_size("feed_forward_length");
  config.norm_epsilon =
      header.get<double>(gpt2 ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon");
  config.activation = gpt2 ? Activation::gelu_tanh : Activation::silu;
  DecoderConfig& decoder = begin_decoder(checkpoint, header.size("context_length"));
  read_heads(header, decoder);
  if (!gpt2) read_llama(header, decoder);
  for (const std::int32_t id : read_gguf_roles(file).ends) add_stop_id(decoder, config, id);
  try {
    check_config(config, decoder);
  } catch (const Error& error) {
    header.refuse(error.what());
  }
  return checkpoint;
}

}  // namespace tercet
