// Reads a decoder's shape from the header of a GGUF file.

#include <algorithm>

#include "models/loading/decoder_config.h"
#include "models/loading/family.h"
#include "models/loading/gguf_header.h"
#include "models/tokenizer/gguf_roles.h"

namespace tercet {
namespace {

int read_vocabulary(const GgufHeader& header) {
  const std::string table = "token_embd.weight";
  if (!header.has_tensor(table)) header.refuse("it has no tensor ", table, ". It may hold only a tokenizer.");
  const std::vector<std::size_t> shape = header.file().shape(table);
  if (shape.size() != 2) header.refuse("its tensor ", table, " is not a matrix");
  const auto* tokens = header.file().find<std::vector<std::string>>("tokenizer.ggml.tokens");
  if (tokens != nullptr && tokens->size() > shape[0])
    header.refuse("it has ", tokens->size(), " tokens, but only ", shape[0], " rows in ", table);
  return static_cast<int>(std::min<std::size_t>(shape[0], 1 << 30));
}

void refuse_variants(const GgufHeader& header) {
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
  const char* suppress = "tokenizer.ggml.suppress_tokens";
  if (const auto* ids = header.file().find<std::vector<std::int64_t>>(suppress);
      ids != nullptr && !ids->empty())
    header.refuse("tokens that must never be generated (", suppress, ") are not supported");
}

}  // namespace

DecoderConfig& begin_decoder(CheckpointConfig& checkpoint, const GgufHeader& header) {
  DecoderConfig& decoder = begin_decoder(checkpoint, header.size("context_length"));
  decoder.key_heads = header.layer_size("attention.head_count_kv", decoder.key_heads);
  decoder.head_width = header.size("attention.key_length", decoder.head_width);
  if (header.size("attention.value_length", decoder.head_width) != decoder.head_width)
    header.refuse("keys and values of different widths (attention.value_length) are not supported");
  return decoder;
}

void check_gguf_architecture(const Gguf& file) {
  const GgufHeader header(file);
  const ModelFamily* family = find_family(header.architecture());
  if (family == nullptr || family->read_gguf == nullptr) {
    header.refuse("the architecture \"", header.architecture(),
                  "\" is not supported (supported in GGUF: ", family_names(true), ")");
  }
  refuse_variants(header);
}

CheckpointConfig read_gguf_config(const Gguf& file) {
  check_gguf_architecture(file);
  const GgufHeader header(file);
  CheckpointConfig checkpoint = {.card = {.architecture = header.architecture()}};
  ModelConfig& config = checkpoint.card.config;
  config.vocabulary = read_vocabulary(header);
  config.width = header.size("embedding_length");
  config.layers = header.size("block_count");
  config.heads = header.layer_size("attention.head_count");
  config.hidden_width = header.layer_size("feed_forward_length");
  find_family(header.architecture())->read_gguf(header, checkpoint);
  for (const std::int32_t id : read_gguf_roles(file).ends) add_stop_id(checkpoint.card, id);
  try {
    check_config(config, checkpoint.card.decoder);
  } catch (const Error& error) {
    header.refuse(error.what());
  }
  return checkpoint;
}

}  // namespace tercet
