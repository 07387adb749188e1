#include "client/generate/reply.h"
#include "client/python/binding.h"

namespace tercet::python {
namespace {

using Model = Handle<sdk::Model>;
using Stop = std::stop_source;
using OnText = std::function<void(const std::string&)>;

/// The bytes of a row of floats for each record.
template <class Result>
py::bytearray rows(const sdk::Results<Result>& results, std::vector<float> Result::*field) {
  std::string bytes;
  for (const Result& each : results.records)
    bytes.append(reinterpret_cast<const char*>((each.*field).data()), std::span(each.*field).size_bytes());
  return {bytes.data(), bytes.size()};
}

py::dict classify(const Model& model, const Stop& stop, const Texts& texts, const py::dict& given) {
  const sdk::RunOptions options = to_run_options(given);
  const auto results =
      released(stop, model, [&](auto& open) { return open.classify(to_records(texts), options); });
  return py::dict("labels"_a = to_list(results.records, std::mem_fn(&sdk::Classification::label)),
                  "logits"_a = rows(results, &sdk::Classification::logits),
                  "scores"_a = rows(results, &sdk::Classification::scores), "cost"_a = to_dict(results.cost));
}

py::dict embed(const Model& model, const Stop& stop, const Texts& texts, const py::dict& given) {
  const sdk::RunOptions options = to_run_options(given);
  const auto results =
      released(stop, model, [&](auto& open) { return open.embed(to_records(texts), options); });
  return py::dict("values"_a = rows(results, &sdk::Embedding::values), "cost"_a = to_dict(results.cost));
}

py::dict tag(const Model& model, const Stop& stop, const Texts& texts, const py::dict& given) {
  const sdk::RunOptions options = to_run_options(given);
  const auto results =
      released(stop, model, [&](auto& open) { return open.tag(to_records(texts), options); });
  const auto entity = [](const sdk::Entity& each) {
    return py::make_tuple(each.label, each.score, each.start, each.end, each.text);
  };
  return py::dict(
      "entities"_a = to_list(results.records, [&](auto& each) { return to_list(each.entities, entity); }),
      "cost"_a = to_dict(results.cost));
}

py::dict rerank(const Model& model, const Stop& stop, const std::string& query, const Texts& texts,
                const py::dict& given) {
  const sdk::RunOptions options = to_run_options(given);
  const auto results =
      released(stop, model, [&](auto& open) { return open.rerank(query, to_records(texts), options); });
  const auto relevance = [](const sdk::Relevance& each) {
    return py::make_tuple(each.score, each.logit, each.rank);
  };
  return py::dict("records"_a = to_list(results.records, relevance), "cost"_a = to_dict(results.cost));
}

/// `prompt` is a text to continue, or the roles and contents of a conversation.
py::dict generate(const Model& model, const Stop& stop,
                  const std::variant<std::string, std::vector<std::pair<std::string, std::string>>>& prompt,
                  const py::dict& given, const OnText& on_text) {
  sdk::GenerateOptions options;
  read(given, "max_tokens", options.max_tokens);
  read(given, "temperature", options.temperature);
  read(given, "top_k", options.top_k);
  read(given, "seed", options.seed);
  read(given, "stop", options.stop);
  read(given, "pad_to", options.pad_to);
  read(given, "tools", options.tools);
  read(given, "enable_thinking", options.enable_thinking);
  read(given, "cache", options.cache);
  read(given, "cache_key", options.cache_key);
  read(given, "draft", options.draft);
  read(given, "draft_tokens", options.draft_tokens);
  options.on_token = [&](const sdk::Piece& piece) {
    if (on_text && !piece.text.empty()) on_text(piece.text);
    return true;
  };
  const sdk::Generation reply = released(stop, model, [&](auto& open) {
    if (prompt.index() == 0) return open.generate(std::get<0>(prompt), options);
    std::vector<sdk::Message> messages;
    for (const auto& [role, content] : std::get<1>(prompt)) messages.push_back({role, content});
    return open.reply(messages, options);
  });
  return py::dict("text"_a = reply.text, "ids"_a = reply.ids,
                  "finish_reason"_a = finish_name(reply.finish_reason),
                  "prompt_tokens"_a = reply.prompt_tokens, "cost"_a = to_dict(reply.cost));
}

}  // namespace

std::vector<sdk::Record> to_records(const Texts& texts) {
  std::vector<sdk::Record> records;
  records.reserve(texts.size());
  for (const auto& [text, pair] : texts) {
    sdk::Record& record = records.emplace_back(text);
    record.pair = pair;
    record.name = concat("the text at index ", records.size() - 1);
  }
  return records;
}

sdk::RunOptions to_run_options(const py::dict& options) {
  sdk::RunOptions run;
  bool whole_words = true;
  read(options, "truncate", run.truncate);
  read(options, "chunk", run.chunk);
  read(options, "pad_to", run.pad_to);
  read(options, "batch_tokens", run.batch_tokens);
  read(options, "whole_words", whole_words);
  read(options, "prompt_name", run.prompt_name);
  if (!whole_words) run.aggregation = sdk::Aggregation::simple;
  return run;
}

py::dict to_dict(const sdk::Cost& cost) {
  return py::dict("seconds"_a = cost.seconds, "bytes"_a = cost.bytes, "online_bytes"_a = cost.online_bytes,
                  "rounds"_a = cost.rounds, "requests"_a = cost.requests, "steps"_a = cost.steps);
}

py::dict to_dict(const sdk::ModelInfo& info) {
  return py::dict("architecture"_a = info.architecture, "tasks"_a = info.tasks, "labels"_a = info.labels,
                  "vocabulary"_a = info.vocabulary, "max_tokens"_a = info.max_tokens, "width"_a = info.width,
                  "embedding_width"_a = info.embedding_width, "public_weights"_a = info.public_weights,
                  "public_digest"_a = info.public_digest);
}

void bind_model(py::module_& module) {
  py::class_<Model>(module, "Model")
      .def("close", &Model::close)
      .def("info", [](const Model& model) { return to_dict(model.get().info()); })
      .def("tokenize",
           [](const Model& model, const Stop& stop, const std::string& text, bool special) {
             return released(stop, model, [&](auto& open) { return open.tokenize(text, {special}); });
           })
      .def("classify", classify)
      .def("embed", embed)
      .def("tag", tag)
      .def("rerank", rerank)
      .def("generate", generate);
}

}  // namespace tercet::python
