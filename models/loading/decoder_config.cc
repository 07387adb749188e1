// Absent settings take transformers' defaults.

#include "models/loading/decoder_config.h"

#include <algorithm>

#include "models/loading/generation_config.h"
#include "models/loading/settings.h"

namespace tercet {
namespace {

[[noreturn]] void refuse_window(const Settings& file, const char* key, int window) {
  file.refuse("a sliding window of ", window, " tokens (", key,
              ") is not supported. Lower max_position_embeddings to ", window,
              ", where the window makes no difference.");
}

}  // namespace

void refuse_layer_windows(const Settings& file, const ModelConfig& config) {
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

void refuse_cache_window(const Settings& file, const ModelConfig& config) {
  for (const char* key : {"sliding_window", "attention_chunk_size"}) {
    if (const int window = file.get<int>(key, kMaxContext); window < config.max_tokens)
      refuse_window(file, key, window);
  }
}

void read_decoder_config(const Settings& file, CheckpointConfig& checkpoint) {
  const auto head = file.get<std::string>("architectures/0", "");
  if (head.find("For") != std::string::npos && !head.ends_with("ForCausalLM"))
    file.refuse("the head ", head, " is not supported: a decoder must predict the next token");
  checkpoint.untied = !file.get<bool>("tie_word_embeddings", true);
  read_generation_config(file, checkpoint);
}

DecoderConfig& begin_decoder(CheckpointConfig& checkpoint, int positions) {
  ModelCard& card = checkpoint.card;
  card.tasks = {Task::generate, Task::score};
  checkpoint.position_rows = positions;
  card.config.max_tokens = std::min(positions, kMaxContext);
  return card.decoder.emplace(DecoderConfig{
      .key_heads = card.config.heads, .head_width = card.config.width / std::max(card.config.heads, 1)});
}

void add_stop_id(ModelCard& card, std::int64_t id) {
  if (!card.decoder || id < 0 || id >= card.config.vocabulary) return;
  std::vector<std::int32_t>& ids = card.decoder->stop_ids;
  if (std::find(ids.begin(), ids.end(), id) == ids.end()) ids.push_back(static_cast<std::int32_t>(id));
}

TokenMatrices find_token_matrices(StoredTensors& file, const CheckpointConfig& checkpoint,
                                  const std::string& words_in_folder) {
  const std::string words = file.is_gguf() ? "token_embd.weight" : words_in_folder + ".weight";
  const std::string logits = file.is_gguf() ? "output.weight" : "lm_head.weight";
  const std::size_t vocabulary = checkpoint.card.config.vocabulary;
  const auto own_or_tied = [&](const std::string& own, const std::string& other) {
    const bool tied = !checkpoint.untied && !file.contains(own) && file.contains(other);
    return file.find(tied ? other : own,
                     {vocabulary, static_cast<std::size_t>(checkpoint.card.config.width)});
  };
  return {own_or_tied(words, file.is_gguf() ? words : logits),
          {own_or_tied(logits, words), nullptr, vocabulary}};
}

}  // namespace tercet
