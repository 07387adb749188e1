#include "models/card.h"

#include <algorithm>
#include <array>
#include <climits>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/text.h"
#include "models/checked_json.h"

namespace tercet {
namespace {

using nlohmann::json;

// A card has the least version that can say it, so the card of a checkpoint never changes without cause.
constexpr int kEncoderVersion = 1;
constexpr int kDecoderVersion = 2;
constexpr int kSentenceVersion = 3;  // An encoder's, with the fields of write_sentence().

// In the order of each enumeration.
constexpr std::array<std::string_view, 5> kTasks = {"embed", "classify", "tag", "generate", "score"};
constexpr std::array<std::string_view, 5> kActivations = {"gelu", "gelu_tanh", "silu", "relu", "tanh"};
constexpr std::array<std::string_view, 2> kPoolings = {"first", "mean"};
constexpr std::array<std::string_view, 3> kScorings = {"softmax", "sigmoid", "identity"};
constexpr std::array<std::string_view, 2> kPairs = {"adjacent", "halves"};

template <class Enum, std::size_t Count>
std::string_view name_of(const std::array<std::string_view, Count>& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

template <class Enum, std::size_t Count>
Enum parse(const std::array<std::string_view, Count>& names, std::string_view name, std::string_view what) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    fail(ErrorKind::bad_input, "unknown ", what, " \"", name, "\" (known: ", comma_list(names), ")");
  }
  return static_cast<Enum>(found - names.begin());
}

template <class Enum, std::size_t Count>
Enum parse_field(const std::array<std::string_view, Count>& names, const json& object, const char* key) {
  return parse<Enum>(names, object.at(key).get<std::string>(), key);
}

int whole_number(const json& value, const char* key, int least, int most) {
  if (!value.is_number_integer() || value < least || value > most) {
    fail(ErrorKind::bad_input, "the model card's ", key, " must be a whole number from ", least, " to ",
         most);
  }
  return value.get<int>();
}

int bounded(const json& object, const char* key, int least, int most) {
  return whole_number(object.at(key), key, least, most);
}

json write_formats(const std::map<std::string, Format>& formats) {
  json object = json::object();
  for (const auto& [name, format] : formats) {
    object[name] = {{"bits", format.bits},
                    {"fraction", format.fraction},
                    {"basis", format.proven ? "proven" : "calibrated"}};
  }
  return object;
}

std::map<std::string, Format> read_formats(const json& object) {
  std::map<std::string, Format> formats;
  for (const auto& [name, format] : object.items()) {
    formats[name] = {bounded(format, "bits", 2, 62), bounded(format, "fraction", 0, 60),
                     format.at("basis") == "proven"};
  }
  return formats;
}

ModelConfig read_config(const json& object) {
  return {
      .vocabulary = bounded(object, "vocabulary", 0, INT_MAX),
      .token_types = bounded(object, "token_types", 0, INT_MAX),
      .max_tokens = bounded(object, "max_tokens", 0, INT_MAX),
      .width = bounded(object, "width", 0, INT_MAX),
      .layers = bounded(object, "layers", 0, INT_MAX),
      .heads = bounded(object, "heads", 0, INT_MAX),
      .hidden_width = bounded(object, "hidden_width", 0, INT_MAX),
      .norm_epsilon = object.at("norm_epsilon").get<double>(),
      .activation = parse_field<Activation>(kActivations, object, "activation"),
      .head_activation = parse_field<Activation>(kActivations, object, "head_activation"),
      .pooling = parse_field<Pooling>(kPoolings, object, "pooling"),
      .normalize = object.at("normalize").get<bool>(),
  };
}

json write_decoder(const DecoderConfig& decoder) {
  json object = {{"key_heads", decoder.key_heads},
                 {"head_width", decoder.head_width},
                 {"gated", decoder.gated},
                 {"query_key_value_bias", decoder.query_key_value_bias},
                 {"attention_output_bias", decoder.attention_output_bias},
                 {"mlp_bias", decoder.mlp_bias},
                 {"logit_bias", decoder.logit_bias},
                 {"rotation", nullptr},
                 {"stop_ids", decoder.stop_ids}};
  if (decoder.rotation) {
    object["rotation"] = {{"pairs", name_of(kPairs, decoder.rotation->pairs)},
                          {"frequencies", decoder.rotation->frequencies}};
  }
  return object;
}

DecoderConfig read_decoder(const json& object) {
  DecoderConfig decoder = {.key_heads = bounded(object, "key_heads", 0, INT_MAX),
                           .head_width = bounded(object, "head_width", 0, INT_MAX),
                           .gated = object.at("gated").get<bool>(),
                           .query_key_value_bias = object.at("query_key_value_bias").get<bool>(),
                           .attention_output_bias = object.at("attention_output_bias").get<bool>(),
                           .mlp_bias = object.at("mlp_bias").get<bool>(),
                           .logit_bias = object.at("logit_bias").get<bool>()};
  if (const json& rotation = object.at("rotation"); !rotation.is_null()) {
    decoder.rotation = {parse_field<Rotation::Pairs>(kPairs, rotation, "pairs"),
                        rotation.at("frequencies").get<std::vector<double>>()};
  }
  for (const json& id : object.at("stop_ids").get_ref<const json::array_t&>())
    decoder.stop_ids.push_back(whole_number(id, "stop id", 0, INT_MAX));
  return decoder;
}

/// What a card of version 1 means.
std::optional<std::int32_t> usual_unplaced_id(const std::string& architecture) {
  return architecture == "roberta" ? std::optional(1) : std::nullopt;
}

void write_sentence(const ModelCard& card, json& object) {
  if (card.prompts == Prompts() && card.config.kept_width == 0 &&
      card.unplaced_id == usual_unplaced_id(card.architecture))
    return;
  object["version"] = kSentenceVersion;
  object["config"]["kept_width"] = card.config.kept_width;
  object["prompts"] = {
      {"texts", card.prompts.texts}, {"usual", card.prompts.usual}, {"pooled", card.prompts.pooled}};
  object["unplaced_id"] = card.unplaced_id ? json(*card.unplaced_id) : json();
}

void read_sentence(const json& object, ModelCard& card) {
  card.config.kept_width = bounded(object.at("config"), "kept_width", 0, INT_MAX);
  const json& prompts = object.at("prompts");
  card.prompts = {prompts.at("texts").get<std::map<std::string, std::string>>(),
                  prompts.at("usual").get<std::string>(), prompts.at("pooled").get<bool>()};
  if (!card.prompts.usual.empty() && !card.prompts.texts.contains(card.prompts.usual))
    fail(ErrorKind::bad_input, "the model card's usual prompt is none of its prompts");
  card.unplaced_id.reset();
  if (!object.at("unplaced_id").is_null()) card.unplaced_id = bounded(object, "unplaced_id", 0, INT_MAX);
}

void check_size(const char* what, int value, int least, int most) {
  if (value >= least && value <= most) return;
  fail(ErrorKind::bad_input, "the model's ", what, " is ", value, ", and must be from ", least, " to ", most);
}

void check_decoder(const ModelConfig& config, const DecoderConfig& decoder) {
  check_size("context", config.max_tokens, 1, kMaxContext);
  check_size("number of token types", config.token_types, 0, 0);
  check_size("number of key heads", decoder.key_heads, 1, config.heads);
  check_size("head width", decoder.head_width, 1, kMaxHeadWidth);
  check_size("width of all heads", config.heads * decoder.head_width, 1, 1 << 15);
  if (config.heads % decoder.key_heads != 0) {
    fail(ErrorKind::bad_input, config.heads, " heads cannot be split among ", decoder.key_heads,
         " key heads");
  }
  for (const std::int32_t id : decoder.stop_ids) check_size("stop id", id, 0, config.vocabulary - 1);
  if (!decoder.rotation) return;
  const std::vector<double>& frequencies = decoder.rotation->frequencies;
  if (2 * std::ssize(frequencies) != decoder.head_width) {
    fail(ErrorKind::bad_input, "heads of width ", decoder.head_width, " cannot be rotated as ",
         frequencies.size(), " pairs");
  }
  if (!std::all_of(frequencies.begin(), frequencies.end(),
                   [](double each) { return each >= 0 && each <= 4; })) {
    fail(ErrorKind::bad_input, "the model's RoPE base and scaling must give frequencies from 0 to 4");
  }
}

}  // namespace

std::string_view task_name(Task task) {
  return name_of(kTasks, task);
}

Task parse_task(std::string_view name) {
  return parse<Task>(kTasks, name, "task");
}

bool ModelCard::offers(Task task) const {
  return std::find(tasks.begin(), tasks.end(), task) != tasks.end();
}

void ModelCard::require(Task task) const {
  if (offers(task)) return;
  fail(ErrorKind::bad_input, "this model cannot ", task_name(task),
       " (it offers: ", comma_list(tasks, task_name),
       "). Its checkpoint has no head for that, or its owner did not offer it with --tasks.");
}

std::size_t ModelCard::outputs_per_record(Task task, int tokens) const {
  if (task == Task::embed) return config.embedding_width();
  return labels.size() * (task == Task::tag ? tokens : 1);
}

void check_config(const ModelConfig& config, const std::optional<DecoderConfig>& decoder) {
  check_size("vocabulary size", config.vocabulary, 2, 1 << 20);
  check_size("number of token types", config.token_types, 0, 1 << 10);
  check_size("longest input", config.max_tokens, 1, 1 << 16);
  check_size("width", config.width, 1, 1 << 15);
  check_size("kept width", config.kept_width, 0, config.width - 1);
  check_size("number of layers", config.layers, 1, 1 << 10);
  check_size("number of heads", config.heads, 1, 1 << 10);
  check_size("hidden width", config.hidden_width, 1, 1 << 17);
  if (decoder) check_decoder(config, *decoder);
  if (!decoder && config.width % config.heads != 0) {
    fail(ErrorKind::bad_input, "a width of ", config.width, " cannot be split among ", config.heads,
         " heads");
  }
  if (!(config.norm_epsilon >= 0 && config.norm_epsilon <= 1)) {
    fail(ErrorKind::bad_input, "the model's norm epsilon must be from 0 to 1");
  }
}

std::string card_to_json(const ModelCard& card, bool with_tokenizer) {
  const ModelConfig& config = card.config;
  json object = {
      {"version", card.decoder ? kDecoderVersion : kEncoderVersion},
      {"architecture", card.architecture},
      {"config",
       {{"vocabulary", config.vocabulary},
        {"token_types", config.token_types},
        {"max_tokens", config.max_tokens},
        {"width", config.width},
        {"layers", config.layers},
        {"heads", config.heads},
        {"hidden_width", config.hidden_width},
        {"norm_epsilon", config.norm_epsilon},
        {"activation", name_of(kActivations, config.activation)},
        {"head_activation", name_of(kActivations, config.head_activation)},
        {"pooling", name_of(kPoolings, config.pooling)},
        {"normalize", config.normalize}}},
      {"tasks", json::array()},
      {"labels", card.labels},
      {"scoring", name_of(kScorings, card.scoring)},
      {"rerank_scoring", name_of(kScorings, card.rerank_scoring)},
      {"plan",
       {{"weights", write_formats(card.plan.weights)}, {"tensors", write_formats(card.plan.tensors)}}},
  };
  for (const Task task : card.tasks) object["tasks"].push_back(task_name(task));
  if (card.decoder) object["decoder"] = write_decoder(*card.decoder);
  if (!card.decoder) write_sentence(card, object);
  if (with_tokenizer) object["tokenizer_files"] = card.tokenizer_files;
  try {
    return object.dump();
  } catch (const json::exception&) {
    fail(ErrorKind::bad_input, "the model's tokenizer files are not UTF-8");
  }
}

ModelCard card_from_json(std::string_view text) try {
  const json object = parse_checked_json(text, "the model card");
  const int version = bounded(object, "version", kEncoderVersion, INT_MAX);
  if (version > kSentenceVersion) {
    fail(ErrorKind::bad_input, "the model card has version ", version,
         ", and this Tercet reads up to version ", kSentenceVersion, ". Upgrade Tercet.");
  }
  const bool decodes = version == kDecoderVersion;
  ModelCard card = {
      .architecture = object.at("architecture").get<std::string>(),
      .config = read_config(object.at("config")),
      .labels = object.at("labels").get<std::vector<std::string>>(),
      .scoring = parse_field<Scoring>(kScorings, object, "scoring"),
      .rerank_scoring = parse_field<Scoring>(kScorings, object, "rerank_scoring"),
      .tokenizer_files = object.value("tokenizer_files", std::map<std::string, std::string>{}),
      .plan = {read_formats(object.at("plan").at("weights")), read_formats(object.at("plan").at("tensors"))},
  };
  card.unplaced_id = usual_unplaced_id(card.architecture);
  if (version == kSentenceVersion) read_sentence(object, card);
  if (decodes) card.decoder = read_decoder(object.at("decoder"));
  check_config(card.config, card.decoder);
  for (const json& name : object.at("tasks")) {
    const Task task = parse_task(name.get<std::string>());
    if (decodes != (task == Task::generate || task == Task::score)) {
      fail(ErrorKind::bad_input, "the model card offers to ", task_name(task), ", which ",
           decodes ? "a decoder" : "an encoder", " cannot");
    }
    card.tasks.push_back(task);
  }
  if (card.tasks.empty()) fail(ErrorKind::bad_input, "the model card offers no task");
  const bool has_head = card.offers(Task::classify) || card.offers(Task::tag);
  if (has_head && card.labels.empty()) fail(ErrorKind::bad_input, "the model card has a head but no labels");
  return card;
} catch (const json::exception& error) {
  fail(ErrorKind::bad_input, "not a model card: ", json_error_text(error));
}

}  // namespace tercet
