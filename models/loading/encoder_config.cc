#include "models/loading/encoder_config.h"

#include <algorithm>

#include "models/loading/sentence_config.h"
#include "models/loading/settings.h"
#include "models/tokenizer/tokenizer_class.h"

namespace tercet {
namespace {

void read_head(const Settings& file, ModelCard& card) {
  const auto kind = file.get<std::string>("architectures/0", "");
  if (kind.ends_with("ForSequenceClassification")) card.tasks.push_back(Task::classify);
  if (kind.ends_with("ForTokenClassification")) card.tasks.push_back(Task::tag);
  if (card.tasks.empty()) return;

  const auto names =
      file.get<std::map<std::string, std::string>>("id2label", std::map<std::string, std::string>{});
  const int count = names.empty() ? file.get<int>("num_labels", 2) : static_cast<int>(names.size());
  if (count < 1 || count > 1 << 17) file.refuse("it has ", count, " labels");
  for (int label = 0; label < count; ++label) {
    card.labels.push_back(names.empty() ? concat("LABEL_", label)
                                        : file.get<std::string>(concat("id2label/", label)));
  }

  const auto problem = file.get<std::string>("problem_type", "");
  if (problem == "multi_label_classification" || count == 1) card.scoring = Scoring::sigmoid;
  if (problem == "regression") card.scoring = Scoring::identity;
  const std::string newer = "sentence_transformers/activation_fn";
  read_rerank_scoring(file, file.has(newer) ? newer : "sbert_ce_default_activation_function", card);
}

/// Whether transformers' tokenizer gives the model type ids. If not, every token has the first type.
bool gives_type_ids(const Settings& file, const Settings& tokenizer, const ModelCard& card) {
  if (tokenizer.has("model_input_names")) {
    return std::ranges::count(tokenizer.get<std::vector<std::string>>("model_input_names"),
                              "token_type_ids") > 0;
  }
  const TokenizerClass kind = find_tokenizer_class(tokenizer.root(), file.root());
  if (kind.name != "PreTrainedTokenizer") return kind.gives_type_ids;
  if (card.offers(Task::classify) && card.labels.size() == 1) {
    tokenizer.refuse(
        "with this tokenizer_class, transformers 4 gives a reranker token_type_ids and transformers 5 does "
        "not. "
        "Say which the model needs in model_input_names.");
  }
  return file.get<std::string>("transformers_version", "4") < "5";
}

}  // namespace

void read_encoder_config(const std::filesystem::path& folder, const Settings& file,
                         CheckpointConfig& checkpoint) {
  ModelCard& card = checkpoint.card;
  ModelConfig& config = card.config;
  if (const auto kind = file.get<std::string>("position_embedding_type", "absolute"); kind != "absolute") {
    file.refuse("position embeddings of type \"", kind, "\" are not supported (supported: absolute)");
  }
  if (file.get<bool>("is_decoder", false)) {
    file.refuse("it is set up as a decoder (is_decoder), and ", card.architecture,
                " is supported only as an encoder");
  }
  checkpoint.first_position = card.unplaced_id.value_or(-1) + 1;
  config.max_tokens = checkpoint.position_rows - checkpoint.first_position;
  read_head(file, card);
  card.tasks.push_back(Task::embed);

  const Settings tokenizer = Settings::if_present(file.path().parent_path() / "tokenizer_config.json");
  // Without type ids, the loader adds the table's first row to the positions.
  if (checkpoint.type_rows > 1 && gives_type_ids(file, tokenizer, card))
    config.token_types = checkpoint.type_rows;
  const std::optional<int> sentence_limit = read_sentence_config(folder, card);
  // A tokenizer without a limit is saved with one of 10^30.
  const double limit =
      sentence_limit
          ? *sentence_limit
          : tokenizer.get<double>(tokenizer.has("model_max_length") ? "model_max_length" : "max_len",
                                  config.max_tokens);
  if (limit < config.max_tokens) config.max_tokens = static_cast<int>(std::max(limit, 0.0));
}

}  // namespace tercet
