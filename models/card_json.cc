#include <climits>

#include "models/card_fields.h"
#include "models/checked_json.h"
#include "models/graph/graph_json.h"
#include "models/graph/usual_graph.h"
#include "models/tensors.h"

namespace tercet {
namespace {

using namespace card_fields;
using nlohmann::json;

constexpr int kEncoderVersion = 1;
constexpr int kDecoderVersion = 2;
constexpr int kSentenceVersion = 3;  // An encoder's, with the fields of read_sentence().
constexpr int kGraphVersion = 4;     // Either kind, with those fields and a graph.
constexpr int kPublicVersion = 5;    // The same, with the digests of public weights.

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

/// What a card of version 1 or 2 means.
std::optional<std::int32_t> usual_unplaced_id(const std::string& architecture) {
  return architecture == "roberta" ? std::optional(1) : std::nullopt;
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

void read_digests(const json& object, ModelCard& card) {
  object.at("plan").at("digests").get_to(card.plan.digests);
  for (const TensorInfo& tensor : list_tensors(card)) {
    if (tensor.digest.empty())
      fail(ErrorKind::bad_input, "the model card lacks the digest of public weight ", tensor.name);
  }
}

}  // namespace

std::string card_to_json(const ModelCard& card, bool with_tokenizer) {
  const ModelConfig& config = card.config;
  json object = {
      {"version", card.plan.has_public_weights() ? kPublicVersion : kGraphVersion},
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
        {"normalize", config.normalize},
        {"kept_width", config.kept_width}}},
      {"prompts",
       {{"texts", card.prompts.texts}, {"usual", card.prompts.usual}, {"pooled", card.prompts.pooled}}},
      {"unplaced_id", card.unplaced_id ? json(*card.unplaced_id) : json()},
      {"graph", graph_to_json(graph_of(card))},
      {"tasks", json::array()},
      {"labels", card.labels},
      {"scoring", name_of(kScorings, card.scoring)},
      {"rerank_scoring", name_of(kScorings, card.rerank_scoring)},
      {"plan",
       {{"weights", write_formats(card.plan.weights)}, {"tensors", write_formats(card.plan.tensors)}}},
  };
  for (const Task task : card.tasks) object["tasks"].push_back(task_name(task));
  if (card.decoder) object["decoder"] = write_decoder(*card.decoder);
  if (card.plan.has_public_weights()) object["plan"]["digests"] = card.plan.digests;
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
  if (version > kPublicVersion) {
    fail(ErrorKind::bad_input, "the model card has version ", version,
         ", and this Tercet reads up to version ", kPublicVersion, ". Upgrade Tercet.");
  }
  const bool decodes = version >= kGraphVersion ? object.contains("decoder") : version == kDecoderVersion;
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
  if (version >= kSentenceVersion) read_sentence(object, card);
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
  card.graph = version >= kGraphVersion ? graph_from_json(object.at("graph")) : usual_graph(card);
  check_graph(card);
  if (version == kPublicVersion) read_digests(object, card);
  return card;
} catch (const json::exception& error) {
  fail(ErrorKind::bad_input, "not a model card: ", json_error_text(error));
}

}  // namespace tercet
