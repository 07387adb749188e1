// /v1/embeddings, and /embed, /predict, /rerank and /.

#include <openssl/evp.h>

#include <algorithm>
#include <climits>
#include <numeric>

#include "client/encode/scores.h"
#include "client/model_state.h"
#include "core/error.h"
#include "tools/gateway/call.h"
#include "tools/gateway/json.h"

namespace tercet::gateway {
namespace {

/// Over all the pairs of one request.
constexpr std::size_t kMostQueryBytes = 8 << 20;

std::string to_base64(std::span<const float> values) {
  std::string text((values.size_bytes() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(values.data()),
                  static_cast<int>(values.size_bytes()));
  return text;
}

/// Names the records for errors, and refuses an empty one.
std::vector<sdk::Record> checked(const Parameters& given, const std::string& name,
                                 std::vector<sdk::Record> records) {
  for (std::size_t index = 0; index < records.size(); ++index) {
    const std::string place = concat(name, '[', index, ']');
    if (records[index].text.empty() && records[index].pair.value_or("").empty())
      given.refuse(Cause::empty, place, "is empty");
    records[index].name = concat('`', place, '`');
  }
  return records;
}

std::vector<sdk::Record> read_texts(Parameters& given, const std::string& name) {
  const std::vector<std::string> texts = given.required_texts(name);
  return checked(given, name, {texts.begin(), texts.end()});
}

/// Comes before the run, so that a text that is too long is refused here, with no advice on the SDK's
/// options.
void count_tokens(Call& call, const NamedModel& model, const std::vector<sdk::Record>& records,
                  const sdk::RunOptions& options) {
  RecordEncoder encoder = sdk::Internals::of(model.model).encoder(options);
  encoder.offers_options = false;
  for (std::size_t index = 0; index < records.size(); ++index)
    call.usage.prompt_tokens += encoder.encode(records, index).size();
}

/// The last step in reading a request of text-embeddings-inference.
sdk::RunOptions finish_with_truncation(Call& call, const NamedModel& model) {
  Parameters& given = call.parameters;
  const bool cuts_start = sdk::Internals::of(model.model).tokenizer().cuts_start();
  const std::string own = cuts_start ? "left" : "right";
  const std::string direction = given.text("truncation_direction").value_or(own);
  if (direction != own && direction != (cuts_start ? "Left" : "Right"))
    given.refuse(Cause::unsupported, "truncation_direction",
                 concat("is not supported, except as \"", own, '"'));
  sdk::RunOptions options = {.truncate = given.flag("truncate"), .pad_to = call.defaults.pad_to};
  given.finish();
  return options;
}

void require_full_width(Parameters& given, const NamedModel& model) {
  given.allow_only("dimensions", concat(model.card().config.embedding_width()).c_str());
}

/// One text, or a list of one or two.
sdk::Record read_sequence(const Parameters& given, const nlohmann::json& item) {
  if (item.is_string()) return item.get<std::string>();
  if (!item.is_array() || item.empty() || item.size() > 2 || !item.front().is_string() ||
      !item.back().is_string()) {
    given.refuse(
        Cause::invalid, "inputs",
        R"(must be a text, a pair ["a", "b"], or a batch such as [["a"], ["b"]] or [["a", "b"], ["c", "d"]])");
  }
  sdk::Record record = item.front().get<std::string>();
  if (item.size() == 2) record.pair = item.back().get<std::string>();
  return record;
}

Json by_falling_score(const std::vector<float>& scores, const std::vector<std::string>& labels,
                      std::size_t most) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t label) { return std::pair(-scores[label], label); });
  order.resize(std::min(most, order.size()));
  Json list = Json::array();
  for (const std::size_t label : order) list.push_back({{"score", scores[label]}, {"label", labels[label]}});
  return list;
}

void classify(Call& call, const NamedModel& model, bool always_nests) {
  Parameters& given = call.parameters;
  const nlohmann::json inputs = given.take("inputs");
  if (inputs.is_array() && inputs.empty()) given.refuse(Cause::empty, "inputs", "is empty");
  const bool is_batch = inputs.is_array() && inputs.front().is_array();
  if (is_batch && inputs.size() > kMostInputs)
    given.refuse(Cause::too_large, "inputs", concat("may have at most ", kMostInputs, " items"));
  std::vector<sdk::Record> records;
  for (const nlohmann::json& item : is_batch ? inputs : nlohmann::json::array({inputs}))
    records.push_back(read_sequence(given, item));
  records = checked(given, "inputs", std::move(records));
  const bool is_raw = given.flag("raw_scores");
  const std::int64_t most = given.integer("top_k", 1, INT_MAX).value_or(INT_MAX);
  const sdk::RunOptions options = finish_with_truncation(call, model);

  count_tokens(call, model, records, options);
  const sdk::Results<sdk::Classification> results = model.model.classify(records, options);
  call.usage.bytes = results.cost.bytes;
  Json lists = Json::array();
  for (const sdk::Classification& each : results.records)
    lists.push_back(by_falling_score(is_raw ? each.logits : each.scores, model.card().labels, most));
  call.exchange.reply(200, kJsonType, to_text(is_batch || always_nests ? lists : lists.front()));
}

void embed(Call& call, const NamedModel& model) {
  Parameters& given = call.parameters;
  const std::vector<sdk::Record> records = read_texts(given, "inputs");
  const bool normalises = given.flag("normalize", /*otherwise=*/true);
  if (!normalises && model.card().config.has_unit_embeddings())
    given.refuse(Cause::unsupported, "normalize", "cannot be false: this model gives vectors of length 1");
  require_full_width(given, model);
  const std::optional<std::string> prompt_name = given.text("prompt_name");
  sdk::RunOptions options = finish_with_truncation(call, model);
  options.prompt_name = prompt_name;

  count_tokens(call, model, records, options);
  sdk::Results<sdk::Embedding> results = model.model.embed(records, options);
  call.usage.bytes = results.cost.bytes;
  Json vectors = Json::array();
  for (sdk::Embedding& each : results.records) {
    if (normalises) normalise(each.values);
    vectors.push_back(each.values);
  }
  call.exchange.reply(200, kJsonType, to_text(vectors));
}

void rerank(Call& call, const NamedModel& model) {
  Parameters& given = call.parameters;
  const std::string query = given.required_text("query");
  const std::vector<sdk::Record> documents = read_texts(given, "texts");
  if (query.size() * documents.size() > kMostQueryBytes)
    given.refuse(Cause::too_large, "query", "is too long to be paired with so many texts");
  const bool is_raw = given.flag("raw_scores");
  const bool returns_text = given.flag("return_text");
  const sdk::RunOptions options = finish_with_truncation(call, model);

  std::vector<sdk::Record> pairs = documents;
  for (sdk::Record& pair : pairs) pair.pair = std::exchange(pair.text, query);
  count_tokens(call, model, pairs, options);
  const sdk::Results<sdk::Relevance> results = model.model.rerank(query, documents, options);
  call.usage.bytes = results.cost.bytes;
  Json ranking = Json::array();
  for (std::size_t index = 0; index < results.records.size(); ++index) {
    const sdk::Relevance& each = results.records[index];
    // That API's score is the sigmoid, whatever the checkpoint says.
    Json& entry = ranking[each.rank - 1] = {
        {"index", index},
        {"score", is_raw ? each.logit : to_scores(std::array{each.logit}, Scoring::sigmoid)[0]}};
    if (returns_text) entry["text"] = documents[index].text;
  }
  call.exchange.reply(200, kJsonType, to_text(ranking));
}

/// As transformers' pipeline answers: a list of entities for a text, and a list of those for a list.
void tag(Call& call, const NamedModel& model) {
  Parameters& given = call.parameters;
  const nlohmann::json inputs = given.take("inputs");
  Parameters alone({{"inputs", inputs}}, "");
  const std::vector<sdk::Record> records = read_texts(alone, "inputs");
  const std::string strategy = given.text("aggregation_strategy").value_or("first");
  if (strategy != "first" && strategy != "simple")
    given.refuse(Cause::unsupported, "aggregation_strategy", "must be first or simple");
  sdk::RunOptions options = finish_with_truncation(call, model);
  if (strategy == "simple") options.aggregation = sdk::Aggregation::simple;

  count_tokens(call, model, records, options);
  const sdk::Results<sdk::Tagging> results = model.model.tag(records, options);
  call.usage.bytes = results.cost.bytes;
  Json lists = Json::array();
  for (const sdk::Tagging& each : results.records) {
    Json& list = lists.emplace_back(Json::array());
    for (const auto& [label, score, start, end, text] : each.entities)
      list.push_back(
          {{"entity_group", label}, {"score", score}, {"word", text}, {"start", start}, {"end", end}});
  }
  call.exchange.reply(200, kJsonType, to_text(inputs.is_array() ? lists : lists.front()));
}

}  // namespace

void create_embeddings(Call& call) {
  Parameters& given = call.parameters;
  const NamedModel model = call.model(Use::embed);
  const std::vector<sdk::Record> records = read_texts(given, "input");
  const std::string format = given.text("encoding_format").value_or("float");
  if (format != "float" && format != "base64")
    given.refuse(Cause::invalid, "encoding_format", "must be float or base64");
  require_full_width(given, model);
  given.text("user");  // It asks for nothing.
  given.finish();

  const sdk::RunOptions options = {.pad_to = call.defaults.pad_to};
  count_tokens(call, model, records, options);
  sdk::Results<sdk::Embedding> results = model.model.embed(records, options);
  call.usage.bytes = results.cost.bytes;
  Json data = Json::array();
  for (sdk::Embedding& each : results.records) {
    normalise(each.values);
    data.push_back({{"object", "embedding"},
                    {"index", data.size()},
                    {"embedding", format == "float" ? Json(each.values) : Json(to_base64(each.values))}});
  }
  const std::size_t tokens = call.usage.prompt_tokens;
  call.exchange.reply(200, kJsonType,
                      to_text({{"object", "list"},
                               {"data", std::move(data)},
                               {"model", model.name},
                               {"usage", {{"prompt_tokens", tokens}, {"total_tokens", tokens}}}}));
}

void embed(Call& call) {
  embed(call, call.model(Use::embed));
}

void predict(Call& call) {
  classify(call, call.model(Use::classify), /*always_nests=*/false);
}

void rerank(Call& call) {
  rerank(call, call.model(Use::rerank));
}

void run_main_task(Call& call) {
  const NamedModel model = call.models.find(call.parameters.text("model"));
  switch (model.main_use()) {
    case Use::embed:
      return embed(call, model);
    case Use::classify:
      return classify(call, model, /*always_nests=*/true);  // As Hugging Face's client expects.
    case Use::rerank:
      return rerank(call, model);
    case Use::tag:
      return tag(call, model);
    case Use::generate:
      throw Problem(
          Cause::wrong_model,
          concat("model \"", model.name, "\" generates text. Use /v1/completions or /v1/chat/completions."),
          "model");
  }
}

}  // namespace tercet::gateway
