#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocols/operations.h"
#include "protocols/plan.h"

namespace tercet {

/// What a request computes. Reranking is `classify` on pairs. A decoder's `score` gives the logits that
/// follow each token of a text.
enum class Task { embed, classify, tag, generate, score };

std::string_view task_name(Task task);
Task parse_task(std::string_view name);

/// The public shape of a model.
struct ModelConfig {
  int vocabulary = 0;
  int token_types = 0;  ///< 0 where the model ignores type ids.
  int max_tokens = 0;   ///< The longest record, special tokens included, or a decoder's context.
  int width = 0;
  int layers = 0;
  int heads = 0;
  int hidden_width = 0;
  double norm_epsilon = 0;
  Activation activation = Activation::gelu;
  Activation head_activation = Activation::tanh;  ///< Between the two layers of a `classify` head.
  Pooling pooling = Pooling::mean;                ///< For `embed`.
  bool normalize = false;                         ///< Whether `embed` scales vectors to length 1.
  int kept_width = 0;  ///< If not 0, `embed` then keeps only this many columns, which is fewer than `width`.

  [[nodiscard]] int embedding_width() const { return kept_width > 0 ? kept_width : width; }
  [[nodiscard]] bool has_unit_embeddings() const { return normalize && kept_width == 0; }
};

/// The longest context. A checkpoint that allows more is served up to this.
inline constexpr int kMaxContext = 8192;

inline constexpr int kMaxHeadWidth = 1 << 10;

/// What a decoder's shape adds to ModelConfig.
struct DecoderConfig {
  int key_heads = 0;  ///< Of keys and values. Each serves heads / key_heads neighbouring query heads.
  int head_width = 0;
  bool gated = false;                  ///< The MLP is activation(gate) ⊙ up.
  bool query_key_value_bias = false;   ///< These say which linear layers have a bias,
  bool attention_output_bias = false;  ///< once the norms are folded in.
  bool mlp_bias = false;
  bool logit_bias = false;
  std::optional<Rotation> rotation;    ///< Without one, positions come from a table.
  std::vector<std::int32_t> stop_ids;  ///< Tokens that end a reply.
};

/// How logits become scores.
enum class Scoring { softmax, sigmoid, identity };

/// What a sentence model puts before a text.
struct Prompts {
  std::map<std::string, std::string> texts;  ///< By name.
  std::string usual;                         ///< The name of the one that is used unasked, if any.
  bool pooled = true;                        ///< Whether a prompt's tokens count in the mean.

  bool operator==(const Prompts&) const = default;
};

struct Graph;

/// Everything about a model that the parties and its clients may know.
struct ModelCard {
  std::string architecture;  ///< The family that it was read as. Nothing is decided by it.
  ModelConfig config;
  std::optional<DecoderConfig> decoder;
  std::vector<Task> tasks;  ///< What clients may ask for. An owner may remove some before sharing.
  std::vector<std::string> labels;
  Scoring scoring = Scoring::softmax;                  ///< For `classify`.
  Scoring rerank_scoring = Scoring::sigmoid;           ///< For a one-logit model used as a reranker.
  std::map<std::string, std::string> tokenizer_files;  ///< File name to content.
  NumberPlan plan;
  Prompts prompts{};
  /// RoBERTa's padding token, which would take no position. So a text must not have it.
  std::optional<std::int32_t> unplaced_id{};
  std::shared_ptr<const Graph> graph{};  ///< What it computes. It has every head, offered or not.

  [[nodiscard]] bool offers(Task task) const;

  /// Throws bad_input, listing what the model does offer, unless it offers `task`.
  void require(Task task) const;

  /// How many numbers `task` gives for each record padded to `tokens`.
  [[nodiscard]] std::size_t outputs_per_record(Task task, int tokens) const;
};

/// Throws bad_input for an encoder.
const DecoderConfig& decoder_of(const ModelCard& card);

/// Throws bad_input, naming the field, unless the sizes are within Tercet's limits and fit together.
void check_config(const ModelConfig& config, const std::optional<DecoderConfig>& decoder = std::nullopt);

/// One line of versioned JSON; equal cards give equal text. `model inspect` leaves the tokenizer out.
std::string card_to_json(const ModelCard& card, bool with_tokenizer = true);

/// Checks every field, and ignores unknown ones outside the graph. An older card is given the graph that it
/// stood for. Throws bad_input.
ModelCard card_from_json(std::string_view json);

}  // namespace tercet
