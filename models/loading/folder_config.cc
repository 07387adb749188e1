// Reads the JSON files of a Hugging Face folder.

#include <algorithm>

#include "models/checkpoint_files.h"
#include "models/loading/checkpoint_config.h"
#include "models/loading/decoder_config.h"
#include "models/loading/settings.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// Absent sizes take transformers' defaults.
void read_sizes(const Settings& file, CheckpointConfig& checkpoint) {
  ModelConfig& config = checkpoint.card.config;
  const bool distilled = checkpoint.card.architecture == "distilbert";
  const bool roberta = checkpoint.card.architecture == "roberta";
  config.vocabulary = file.get<int>("vocab_size", roberta ? 50265 : 30522);
  config.width = file.get<int>(distilled ? "dim" : "hidden_size", 768);
  config.layers = distilled ? file.get<int>("n_layers", 6) : file.get<int>("num_hidden_layers", 12);
  config.heads = file.get<int>(distilled ? "n_heads" : "num_attention_heads", 12);
  config.hidden_width = file.get<int>(distilled ? "hidden_dim" : "intermediate_size", 3072);
  config.norm_epsilon = distilled ? 1e-12 : file.get<double>("layer_norm_eps", 1e-12);
  config.activation = file.activation(distilled ? "activation" : "hidden_act", "gelu");
  config.head_activation = distilled ? Activation::relu : Activation::tanh;

  checkpoint.position_rows = file.get<int>("max_position_embeddings", 512);
  if (roberta) checkpoint.card.unplaced_id = file.get<int>("pad_token_id", 1);
  checkpoint.first_position = checkpoint.card.unplaced_id.value_or(-1) + 1;
  config.max_tokens = checkpoint.position_rows - checkpoint.first_position;
  // A table of one row is a constant, which the loader adds to the positions.
  checkpoint.type_rows = distilled ? 0 : file.get<int>("type_vocab_size", 2);
  config.token_types = checkpoint.type_rows > 1 ? checkpoint.type_rows : 0;
}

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
  const auto older = file.get<std::string>("sbert_ce_default_activation_function", "");
  if (file.get<std::string>("sentence_transformers/activation_fn", older).ends_with("Identity")) {
    card.rerank_scoring = Scoring::identity;
  }
}

Pooling read_pooling(const Settings& file) {
  std::string modes = file.get<std::string>("pooling_mode", "");
  for (const auto& [key, value] : file.root().items()) {
    if (key.starts_with("pooling_mode_") && value == true)
      modes += concat(modes.empty() ? "" : " and ", key.substr(13));
  }
  if (modes == "cls" || modes == "cls_token") return Pooling::first;
  if (modes == "mean" || modes == "mean_tokens" || modes.empty()) return Pooling::mean;
  file.refuse("pooling by ", modes, " is not supported (supported: the mean, or the first token)");
}

/// The files that sentence-transformers adds.
void read_sentence_model(const fs::path& folder, ModelConfig& config) {
  if (fs::exists(folder / "modules.json")) {
    const Settings modules(folder / "modules.json");
    for (std::size_t i = 0; i < modules.root().size(); ++i) {
      const auto type = modules.get<std::string>(concat(i, "/type"));
      if (type.ends_with(".Pooling")) {
        const auto path = modules.get<std::string>(concat(i, "/path"));
        if (!path.empty() && !stays_inside_folder(path))
          modules.refuse('"', path, "\" is outside its folder");
        config.pooling = read_pooling(Settings(folder / path / "config.json"));
      } else if (type.ends_with(".Normalize")) {
        config.normalize = true;
      } else if (!type.ends_with(".Transformer")) {
        modules.refuse("the module ", type, " is not supported (supported: Transformer, Pooling, Normalize)");
      }
    }
  }
  if (fs::exists(folder / "sentence_bert_config.json")) {
    const Settings file(folder / "sentence_bert_config.json");
    config.max_tokens = std::min(config.max_tokens, file.get<int>("max_seq_length", config.max_tokens));
    if (file.get<bool>("do_lower_case", false) &&
        !Settings(folder / "tokenizer_config.json").get<bool>("do_lower_case", false)) {
      file.refuse(
          "do_lower_case is not supported with a cased tokenizer. Clear it, and lower-case the texts.");
    }
  }
}

void read_encoder_config(const Settings& file, CheckpointConfig& checkpoint) {
  ModelCard& card = checkpoint.card;
  if (const auto kind = file.get<std::string>("position_embedding_type", "absolute"); kind != "absolute") {
    file.refuse("position embeddings of type \"", kind, "\" are not supported (supported: absolute)");
  }
  if (file.get<bool>("is_decoder", false)) {
    file.refuse("it is set up as a decoder (is_decoder), and ", card.architecture,
                " is supported only as an encoder");
  }
  read_sizes(file, checkpoint);
  read_head(file, card);
  card.tasks.push_back(Task::embed);
  read_sentence_model(file.path().parent_path(), card.config);
}

}  // namespace

CheckpointConfig read_folder_config(const fs::path& folder) {
  const Settings file(folder / "config.json");
  CheckpointConfig checkpoint;
  ModelCard& card = checkpoint.card;
  card.architecture = file.get<std::string>("model_type");
  const bool decodes = is_decoder_architecture(card.architecture);
  if (!decodes && card.architecture != "bert" && card.architecture != "distilbert" &&
      card.architecture != "roberta") {
    file.refuse("the architecture \"", card.architecture,
                "\" is not supported (supported: bert, distilbert, roberta, gpt2, llama, qwen2)");
  }
  if (file.root().contains("auto_map")) {
    file.refuse("it names its own Python code (auto_map), so it may not compute what \"", card.architecture,
                "\" does");
  }
  if (decodes) {
    read_decoder_config(file, checkpoint);
  } else {
    read_encoder_config(file, checkpoint);
  }
  try {
    check_config(card.config, card.decoder);
  } catch (const Error& error) {
    file.refuse(error.what());
  }
  return checkpoint;
}

}  // namespace tercet
