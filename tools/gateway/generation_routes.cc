// /v1/completions and /v1/chat/completions.

#include <climits>
#include <ctime>

#include "client/generate/reply.h"
#include "core/error.h"
#include "tercet/privacy.h"
#include "tools/gateway/call.h"
#include "tools/gateway/json.h"

namespace tercet::gateway {
namespace {

constexpr int kCompletionTokens = 16;  // OpenAI's default.
constexpr int kMostTopK = 512;

/// The options that both routes have.
sdk::GenerateOptions read_options(Call& call, int max_tokens) {
  Parameters& given = call.parameters;
  sdk::GenerateOptions options = {
      .max_tokens = static_cast<int>(given.integer("max_tokens", 1, INT_MAX).value_or(max_tokens)),
      .temperature = given.number("temperature", 0, 2).value_or(1),
      .top_k = static_cast<int>(given.integer("top_k", 0, kMostTopK).value_or(0)),
      .seed = given.integer("seed", INT64_MIN, INT64_MAX),
      .stop = given.texts("stop"),
      .pad_to = call.defaults.pad_to};
  // Any nucleus has the likeliest token.
  options.temperature == 0 ? void(given.number("top_p", 0, 1)) : given.allow_only("top_p", "1");
  given.allow_only("n", "1");
  given.allow_only("frequency_penalty", "0");
  given.allow_only("presence_penalty", "0");
  given.allow_only("logit_bias", "{}");
  given.allow_only("logprobs", "false");
  given.text("user");  // It asks for nothing.
  // All callers have one API key, and anyone can quote a reply, so only this tells them apart.
  options.cache_key = given.text("prompt_cache_key").value_or("");
  return options;
}

/// An answer, whole or in events.
class Answer {
 public:
  Answer(Call& call, const std::string& model, const char* id_prefix, const char* object,
         const char* event_object)
      : call_(call), is_stream_(call.parameters.flag("stream")) {
    Parameters stream_options(call.parameters.take("stream_options"), "stream_options");
    has_usage_event_ = stream_options.flag("include_usage");
    stream_options.allow_only("include_obfuscation", "false");
    stream_options.finish();
    head_ = {{"id", id_prefix + sdk::random_id()},
             {"object", is_stream_ ? event_object : object},
             {"created", std::time(nullptr)},
             {"model", model}};
  }

  [[nodiscard]] bool is_stream() const { return is_stream_; }

  /// A choice, or in a stream a piece of one.
  void add(std::size_t index, const char* field, Json content, const sdk::Generation* finished = nullptr) {
    Json choice = {
        {"index", index},
        {field, std::move(content)},
        {"logprobs", nullptr},
        {"finish_reason", finished != nullptr ? Json(finish_name(finished->finish_reason)) : Json()}};
    if (finished != nullptr) {
      call_.usage.prompt_tokens += finished->prompt_tokens;
      call_.usage.completion_tokens += finished->ids.size();
    }
    choices_.push_back(std::move(choice));
    if (is_stream_) call_.exchange.send_event(body(/*with_usage=*/false));
  }

  void finish() {
    if (!is_stream_) return call_.exchange.reply(200, kJsonType, body(/*with_usage=*/true));
    if (has_usage_event_) call_.exchange.send_event(body(/*with_usage=*/true));
    call_.exchange.send_event("[DONE]");
  }

 private:
  std::string body(bool with_usage) {
    Json object = head_;
    object["choices"] = std::exchange(choices_, Json::array());
    const Usage& usage = call_.usage;
    if (has_usage_event_) object["usage"] = nullptr;
    if (with_usage) {
      object["usage"] = {{"prompt_tokens", usage.prompt_tokens},
                         {"completion_tokens", usage.completion_tokens},
                         {"total_tokens", usage.prompt_tokens + usage.completion_tokens}};
    }
    return to_text(object);
  }

  Call& call_;
  const bool is_stream_;
  bool has_usage_event_ = false;
  Json head_;
  Json choices_ = Json::array();
};

std::string read_content(Parameters& message, const std::string& place) {
  const nlohmann::json content = message.take("content");
  if (content.is_string()) return content.get<std::string>();
  if (!content.is_array()) message.refuse(Cause::invalid, "content", "must be a string or a list of parts");
  std::string text;
  for (std::size_t index = 0; index < content.size(); ++index) {
    Parameters part(content[index], concat(place, ".content[", index, ']'));
    part.allow_only("type", R"("text")");
    text += (index == 0 ? "" : "\n") + part.required_text("text");
    part.finish();
  }
  return text;
}

std::vector<sdk::Message> read_messages(Parameters& given) {
  const nlohmann::json list = given.take("messages");
  if (!list.is_array() || list.empty())
    given.refuse(Cause::invalid, "messages", "must be a list of messages");
  std::vector<sdk::Message> messages;
  for (const nlohmann::json& item : list) {
    const std::string place = concat("messages[", messages.size(), ']');
    Parameters message(item, place);
    std::string role = message.required_text("role");
    if (role == "developer") role = "system";
    if (role != "system" && role != "user" && role != "assistant")
      message.refuse(Cause::unsupported, "role", "must be system, developer, user or assistant");
    message.allow_only("tool_calls", "[]");
    message.allow_only("annotations", "[]");
    messages.push_back({role, read_content(message, place)});
    message.finish();
  }
  return messages;
}

}  // namespace

void complete(Call& call) {
  Parameters& given = call.parameters;
  const NamedModel model = call.model(Use::generate);
  const std::vector<std::string> prompts = given.required_texts("prompt");
  sdk::GenerateOptions options = read_options(call, kCompletionTokens);
  std::vector<std::string> unsent = given.flag("echo") ? prompts : std::vector<std::string>(prompts.size());
  given.allow_only("best_of", "1");
  given.allow_only("suffix", R"("")");
  Answer answer(call, model.name, "cmpl-", "text_completion", "text_completion");
  given.finish();

  options.on_token = [&](const sdk::Piece& piece) {
    if (answer.is_stream() && !piece.text.empty())
      answer.add(piece.index, "text", std::exchange(unsent[piece.index], {}) + piece.text);
    return true;
  };
  Followers::Turn turn(call.followers, prompts);
  const auto finish = [&](std::size_t index, const sdk::Generation& reply) {
    turn.replies.push_back(reply.text);
    answer.add(index, "text", unsent[index] + (answer.is_stream() ? "" : reply.text), &reply);
  };
  call.usage.bytes = model.model.generate_each({prompts.begin(), prompts.end()}, finish, options).bytes;
  turn.end();
  answer.finish();
}

void chat(Call& call) {
  Parameters& given = call.parameters;
  const NamedModel model = call.model(Use::generate);
  const std::vector<sdk::Message> messages = read_messages(given);
  const std::optional<std::int64_t> limit = given.integer("max_completion_tokens", 1, INT_MAX);
  sdk::GenerateOptions options =
      read_options(call, static_cast<int>(limit.value_or(call.defaults.max_tokens)));
  if (limit) options.max_tokens = std::min(options.max_tokens, static_cast<int>(*limit));
  Parameters variables(given.take("chat_template_kwargs"), "chat_template_kwargs");
  options.enable_thinking = variables.optional_flag("enable_thinking");
  variables.finish();
  given.allow_only("response_format", R"({"type": "text"})");
  given.allow_only("modalities", R"(["text"])");
  given.allow_only("tools", "[]");
  given.allow_only("tool_choice", R"("none")");
  given.allow_only("store", "false");
  Answer answer(call, model.name, "chatcmpl-", "chat.completion", "chat.completion.chunk");
  given.finish();

  // Nothing is sent before the first token, so that a refusal can still have its own status.
  const auto begin = [&] {
    if (!call.exchange.is_streaming()) answer.add(0, "delta", {{"role", "assistant"}, {"content", ""}});
  };
  options.on_token = [&](const sdk::Piece& piece) {
    if (answer.is_stream()) begin();
    if (answer.is_stream() && !piece.text.empty()) answer.add(0, "delta", {{"content", piece.text}});
    return true;
  };
  std::vector<std::string> texts;
  texts.reserve(messages.size());
  for (const sdk::Message& message : messages) texts.push_back(message.content);
  Followers::Turn turn(call.followers, texts);
  const sdk::Generation reply = model.model.reply(messages, options);
  turn.replies.push_back(reply.text);
  turn.end();
  call.usage.bytes = reply.cost.bytes;
  if (answer.is_stream()) {
    begin();
    answer.add(0, "delta", Json::object(), &reply);
  } else {
    answer.add(0, "message", {{"role", "assistant"}, {"content", reply.text}, {"refusal", nullptr}}, &reply);
  }
  answer.finish();
}

}  // namespace tercet::gateway
