#include "models/card.h"

#include <algorithm>
#include <array>
#include <climits>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "models/checked_json.h"

namespace tercet {
namespace {

using nlohmann::json;

constexpr int kCardVersion = 1;

// In the order of each enumeration.
constexpr std::array<std::string_view, 5> kTasks = {"embed", "classify", "tag", "generate", "score"};
constexpr std::array<std::string_view, 5> kActivations = {"gelu", "gelu_tanh", "silu", "relu", "tanh"};
constexpr std::array<std::string_view, 2> kPoolings = {"first", "mean"};
constexpr std::array<std::string_view, 3> kScorings = {"softmax", "sigmoid", "identity"};

template <class Enum, std::size_t Count>
std::string_view name_of(const std::array<std::string_view, Count>& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

template <class Enum, std::size_t Count>
Enum parse(const std::array<std::string_view, Count>& names, std::string_view name, std::string_view what) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    std::string known;
    for (const std::string_view each : names) known += concat(known.empty() ? "" : ", ", each);
    fail(ErrorKind::bad_input, "unknown ", what, " \"", name, "\" (known: ", known, ")");
  }
  return static_cast<Enum>(found - names.begin());
}

template <class Enum, std::size_t Count>
Enum parse_field(const std::array<std::string_view, Count>& names, const json& object, const char* key) {
  return parse<Enum>(names, object.at(key).get<std::string>(), key);
}

int bounded(const json& object, const char* key, int least, int most) {
  const json& value = object.at(key);
  if (!value.is_number_integer() || value < least || value > most) {
    fail(ErrorKind::bad_input, "the model card's ", key, " must be a whole number from ", least, " to ",
         most);
  }
  return value.get<int>();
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
  const ModelConfig config = {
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
  check_config(config);
  return config;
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
  std::string offered;
  for (const Task each : tasks) offered += concat(offered.empty() ? "" : ", ", task_name(each));
  fail(ErrorKind::bad_input, "this model cannot ", task_name(task), " (it offers: ", offered,
       "). Its checkpoint has no head for that, or its owner left the task out.");
}

std::size_t ModelCard::outputs_per_record(Task task, int tokens) const {
  if (task == Task::embed) return config.width;
  return labels.size() * (task == Task::tag ? tokens : 1);
}

void check_config(const ModelConfig& config) {
  const auto check = [](const char* what, int value, int least, int most) {
    if (value >= least && value <= most) return;
    fail(ErrorKind::bad_input, "the model's ", what, " is ", value, ", and must be from ", least, " to ",
         most);
  };
  check("vocabulary size", config.vocabulary, 2, 1 << 20);
  check("number of token types", config.token_types, 0, 1 << 10);
  check("longest input", config.max_tokens, 1, 1 << 16);
  check("width", config.width, 1, 1 << 15);
  check("number of layers", config.layers, 1, 1 << 10);
  check("number of heads", config.heads, 1, 1 << 10);
  check("hidden width", config.hidden_width, 1, 1 << 17);
  if (config.width % config.heads != 0) {
    fail(ErrorKind::bad_input, "a width of ", config.width, " cannot be split among ", config.heads,
         " heads");
  }
  if (config.norm_epsilon < 0 || config.norm_epsilon > 1) {
    fail(ErrorKind::bad_input, "the model's norm epsilon must be from 0 to 1");
  }
}

std::string card_to_json(const ModelCard& card, bool with_tokenizer) {
  const ModelConfig& config = card.config;
  json object = {
      {"version", kCardVersion},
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
  if (with_tokenizer) object["tokenizer_files"] = card.tokenizer_files;
  try {
    return object.dump();
  } catch (const json::exception&) {
    fail(ErrorKind::bad_input, "the model's tokenizer files are not UTF-8");
  }
}

ModelCard card_from_json(std::string_view text) try {
  const json object = parse_checked_json(text, "the model card");
  if (object.at("version") != kCardVersion) {
    fail(ErrorKind::bad_input, "the model card has version ", object.at("version").get<int>(),
         ", and this Tercet reads version ", kCardVersion, ". Upgrade Tercet.");
  }
  ModelCard card = {
      .architecture = object.at("architecture").get<std::string>(),
      .config = read_config(object.at("config")),
      .labels = object.at("labels").get<std::vector<std::string>>(),
      .scoring = parse_field<Scoring>(kScorings, object, "scoring"),
      .rerank_scoring = parse_field<Scoring>(kScorings, object, "rerank_scoring"),
      .tokenizer_files = object.value("tokenizer_files", std::map<std::string, std::string>{}),
      .plan = {read_formats(object.at("plan").at("weights")), read_formats(object.at("plan").at("tensors"))},
  };
  for (const json& task : object.at("tasks")) card.tasks.push_back(parse_task(task.get<std::string>()));
  if (card.tasks.empty()) fail(ErrorKind::bad_input, "the model card offers no task");
  const bool has_head = card.offers(Task::classify) || card.offers(Task::tag);
  if (has_head && card.labels.empty()) fail(ErrorKind::bad_input, "the model card has a head but no labels");
  return card;
} catch (const json::exception& error) {
  fail(ErrorKind::bad_input, "not a model card: ", json_error_text(error));
}

}  // namespace tercet
