// Absent settings take transformers' defaults.

#include "models/loading/decoder_config.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/loading/generation_config.h"
#include "models/loading/settings.h"

namespace tercet {
namespace {

DecoderConfig& read_gpt2(const Settings& file, CheckpointConfig& checkpoint) {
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
  return begin_decoder(checkpoint, file.size("max_position_embeddings", "n_positions", 1024));
}

double read_positive(const Settings& file, const std::string& key, std::optional<double> otherwise = {}) {
  const auto value = file.get<double>(key, otherwise);
  if (value <= 0) file.refuse("its \"", key, "\" must be above 0");
  return value;
}

/// Pairs that turn seldom within the original context are slowed by `factor`, those that turn often are left
/// alone, and those between are blended.
void scale_as_llama3(const Settings& file, const std::string& group, int positions, Rotation& rotation) {
  const double factor = read_positive(file, group + "factor");
  const double seldom = read_positive(file, group + "low_freq_factor");
  const double often = read_positive(file, group + "high_freq_factor");
  const double original = read_positive(file, group + "original_max_position_embeddings", positions);
  if (often < seldom) file.refuse("its high_freq_factor is below its low_freq_factor");
  for (double& frequency : rotation.frequencies) {
    const double turns = original * frequency / (2 * std::numbers::pi);
    const double kept = turns >= often ? 1 : std::max(0.0, (turns - seldom) / (often - seldom));
    frequency *= kept + (1 - kept) / factor;
  }
}

Rotation read_rotation(const Settings& file, int head_width, int positions) {
  const std::string name = file.has("rope_scaling") ? "rope_scaling" : "rope_parameters";
  if (file.has(name) && !file.root().at(name).is_object())
    file.refuse("its \"", name, "\" has the wrong type");
  const std::string group = name + "/";
  for (const std::string& place : {group, std::string()}) {
    if (file.get<double>(place + "partial_rotary_factor", 1) != 1)
      file.refuse("rotating part of each head (partial_rotary_factor) is not supported");
  }
  const double base = read_positive(file, group + "rope_theta", read_positive(file, "rope_theta", 10000));
  Rotation rotation = plain_rotation(Rotation::Pairs::halves, head_width, base);
  const auto kind =
      file.get<std::string>(group + "rope_type", file.get<std::string>(group + "type", "default"));
  if (kind == "linear") {
    const double factor = read_positive(file, group + "factor");
    for (double& frequency : rotation.frequencies) frequency /= factor;
  } else if (kind == "llama3") {
    scale_as_llama3(file, group, positions, rotation);
  } else if (kind != "default") {
    file.refuse("RoPE scaling of type \"", kind, "\" is not supported (supported: default, linear, llama3)");
  }
  return rotation;
}

[[noreturn]] void refuse_window(const Settings& file, const char* key, int window) {
  file.refuse("a sliding window of ", window, " tokens (", key,
              ") is not supported. Lower max_position_embeddings to ", window,
              ", where the window makes no difference.");
}

void refuse_qwen_window(const Settings& file, const ModelConfig& config) {
  if (!file.get<bool>("use_sliding_window", false)) return;
  // Here a null differs from an absent key: it means no window.
  const int window =
      file.get<int>("sliding_window", file.root().contains("sliding_window") ? kMaxContext : 4096);
  for (int layer = 0; window < config.max_tokens && layer < std::min(config.layers, 1 << 10); ++layer) {
    const char* usual =
        layer < file.get<int>("max_window_layers", 28) ? "full_attention" : "sliding_attention";
    if (file.get<std::string>(concat("layer_types/", layer), usual) != "full_attention")
      refuse_window(file, "sliding_window", window);
  }
}

/// The other architectures have no window, but transformers' cache forgets what lies outside one.
void refuse_cache_window(const Settings& file, const ModelConfig& config) {
  for (const char* key : {"sliding_window", "attention_chunk_size"}) {
    if (const int window = file.get<int>(key, kMaxContext); window < config.max_tokens)
      refuse_window(file, key, window);
  }
}

DecoderConfig& read_llama(const Settings& file, CheckpointConfig& checkpoint) {
  const bool qwen = checkpoint.card.architecture == "qwen2";
  ModelConfig& config = checkpoint.card.config;
  config.vocabulary = file.get<int>("vocab_size", qwen ? 151936 : 32000);
  config.width = file.get<int>("hidden_size", 4096);
  config.layers = file.get<int>("num_hidden_layers", 32);
  config.heads = file.get<int>("num_attention_heads", 32);
  config.hidden_width = file.get<int>("intermediate_size", qwen ? 22016 : 11008);
  config.norm_epsilon = file.get<double>("rms_norm_eps", 1e-6);
  config.activation = file.activation("hidden_act", "silu");
  DecoderConfig& decoder =
      begin_decoder(checkpoint, file.get<int>("max_position_embeddings", qwen ? 32768 : 2048));
  decoder.key_heads = file.get<int>("num_key_value_heads", decoder.key_heads);
  decoder.head_width = file.get<int>("head_dim", decoder.head_width);
  decoder.attention_output_bias = !qwen && file.get<bool>("attention_bias", false);
  decoder.query_key_value_bias = qwen || decoder.attention_output_bias;
  decoder.mlp_bias = !qwen && file.get<bool>("mlp_bias", false);
  decoder.rotation = read_rotation(file, decoder.head_width, checkpoint.position_rows);
  return decoder;
}

}  // namespace

bool is_decoder_architecture(std::string_view architecture) {
  return architecture == "gpt2" || architecture == "llama" || architecture == "qwen2";
}

void read_decoder_config(const Settings& file, CheckpointConfig& checkpoint) {
  const auto head = file.get<std::string>("architectures/0", "");
  if (head.find("For") != std::string::npos && !head.ends_with("ForCausalLM"))
    file.refuse("the head ", head, " is not supported: a decoder must predict the next token");
  const ModelCard& card = checkpoint.card;
  DecoderConfig& decoder =
      card.architecture == "gpt2" ? read_gpt2(file, checkpoint) : read_llama(file, checkpoint);
  checkpoint.untied = !file.get<bool>("tie_word_embeddings", true);
  card.architecture == "qwen2" ? refuse_qwen_window(file, card.config)
                               : refuse_cache_window(file, card.config);
  read_generation_config(file, card.architecture, card.config, decoder);
}

DecoderConfig& begin_decoder(CheckpointConfig& checkpoint, int positions) {
  ModelCard& card = checkpoint.card;
  card.tasks = {Task::generate, Task::score};
  checkpoint.position_rows = positions;
  card.config.max_tokens = std::min(positions, kMaxContext);
  const bool gpt2 = card.architecture == "gpt2";
  return card.decoder.emplace(DecoderConfig{.key_heads = card.config.heads,
                                            .head_width = card.config.width / std::max(card.config.heads, 1),
                                            .gated = !gpt2,
                                            .query_key_value_bias = gpt2,
                                            .attention_output_bias = gpt2,
                                            .mlp_bias = gpt2,
                                            .logit_bias = gpt2});
}

Rotation plain_rotation(Rotation::Pairs pairs, int head_width, double base) {
  Rotation rotation = {pairs};
  // check_config() refuses a wider head.
  for (int pair = 0; pair < std::min(head_width, kMaxHeadWidth) / 2; ++pair)
    rotation.frequencies.push_back(std::pow(base, -2.0 * pair / head_width));
  return rotation;
}

void add_stop_id(DecoderConfig& decoder, const ModelConfig& config, std::int64_t id) {
  std::vector<std::int32_t>& ids = decoder.stop_ids;
  if (id >= 0 && id < config.vocabulary && std::find(ids.begin(), ids.end(), id) == ids.end())
    ids.push_back(static_cast<std::int32_t>(id));
}

}  // namespace tercet
