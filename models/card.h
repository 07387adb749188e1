#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "protocols/operations.h"
#include "protocols/plan.h"

namespace tercet {

/// What a request computes. Reranking is `classify` on pairs.
enum class Task { embed, classify, tag };

std::string_view task_name(Task task);
Task parse_task(std::string_view name);

/// The public shape of an encoder.
struct EncoderConfig {
  int vocabulary = 0;
  int token_types = 0;  ///< 0 where the model ignores type ids.
  int max_tokens = 0;   ///< The longest record, special tokens included.
  int width = 0;
  int layers = 0;
  int heads = 0;
  int hidden_width = 0;
  double norm_epsilon = 0;
  Activation activation = Activation::gelu;
  Activation head_activation = Activation::tanh;  ///< Between the two layers of a `classify` head.
  Pooling pooling = Pooling::mean;                ///< For `embed`.
  bool normalize = false;                         ///< Whether `embed` gives vectors of length 1.
};

/// How logits become scores.
enum class Scoring { softmax, sigmoid, identity };

/// Everything about a model that the parties and its clients may know.
struct ModelCard {
  std::string architecture;  ///< "bert", "distilbert" or "roberta".
  EncoderConfig config;
  std::vector<Task> tasks;  ///< What clients may ask for. An owner may remove some before sharing.
  std::vector<std::string> labels;
  Scoring scoring = Scoring::softmax;                  ///< For `classify`.
  Scoring rerank_scoring = Scoring::sigmoid;           ///< For a one-logit model used as a reranker.
  std::map<std::string, std::string> tokenizer_files;  ///< File name to content.
  NumberPlan plan;

  [[nodiscard]] bool offers(Task task) const;

  /// Throws bad_input, listing what the model does offer, unless it offers `task`.
  void require(Task task) const;

  /// How many numbers `task` gives for each record padded to `tokens`.
  [[nodiscard]] std::size_t outputs_per_record(Task task, int tokens) const;
};

/// Throws bad_input, naming the field, unless the sizes are within Tercet's limits and fit together.
void check_config(const EncoderConfig& config);

/// One line of versioned JSON; equal cards give equal text. `model inspect` leaves the tokenizer out.
std::string card_to_json(const ModelCard& card, bool with_tokenizer = true);

/// Checks every field, and ignores unknown ones. Throws bad_input.
ModelCard card_from_json(std::string_view json);

}  // namespace tercet
