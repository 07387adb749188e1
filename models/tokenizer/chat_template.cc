#include "models/tokenizer/chat_template.h"

#include <algorithm>
#include <ctime>

#include "core/error.h"
#include "models/tokenizer/chat_comparison.h"
#include "models/tokenizer/description.h"

namespace tercet {
namespace {

using Texts = ChatRendering::Texts;

constexpr std::size_t kSteps = 20'000'000;
constexpr std::size_t kSampleSteps = 200'000;

/// Conversations whose renderings show a template's markers. In those that show the end of a turn, message 2
/// is the assistant's. Some templates end the last turn differently, and that is how a reply ends.
struct Sample {
  std::vector<std::string> roles;
  bool shows_end = false;
};
const std::array<Sample, 5> kSamples = {{{{"user", "assistant"}, true},
                                         {{"user", "assistant", "user"}, true},
                                         {{"system", "user", "assistant", "user"}},
                                         {{"developer", "user"}},
                                         {{"user", "assistant", "tool"}}}};

/// `content` is in JSON.
Conversation sample_conversation(const Sample& sample, const char* content, bool has_tools) {
  std::string messages;
  for (const std::string& role : sample.roles) {
    messages += concat(messages.empty() ? "" : ",", R"({"role": ")", role, R"(", "content": )", content);
    if (role == "tool") messages += R"(, "tool_call_id": "a", "name": "f")";
    if (role == "assistant" && sample.roles.back() == "tool")
      messages +=
          R"(, "tool_calls": [{"id": "a", "type": "function", "function": {"name": "f", "arguments": {}}}])";
    messages += '}';
  }
  const char* tools = R"([{"type": "function", "function": {"name": "f", "description": "d",
                           "parameters": {"type": "object", "properties": {}, "required": []}}}])";
  return Conversation::parse(
      concat(R"({"messages": [)", messages, R"(], "tools": )", has_tools ? tools : "null",
             R"(, "add_generation_prompt": )", sample.roles.back() == "assistant" ? "false}" : "true}"),
      "a sample");
}

const std::string& template_text(const TokenizerFiles& files, bool for_tools) {
  const auto found =
      files.find(for_tools && files.contains(tool_template_file) ? tool_template_file : chat_template_file);
  if (found == files.end()) {
    fail(ErrorKind::bad_input,
         "the model has no chat template, so it was probably not trained to chat. Use `generate`, or the "
         "model's instruction-tuned version.");
  }
  return found->second;
}

jinja::Template parse_template(const std::string& text) try {
  return jinja::Template(text);
} catch (const Error& error) {
  fail(error, "the model's chat template cannot be read: ", error.what(),
       ". Lay the prompt out yourself and use `generate`.");
}

}  // namespace

struct ChatTemplate::State {
  State(const TokenizerFiles& files, const Tokenizer& tokenizer, bool for_tools)
      : jinja(parse_template(template_text(files, for_tools))), markers(tokenizer) {
    for (const char* name :
         {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}) {
      if (std::string token = named_token(files, name); !token.empty()) named_tokens[name] = std::move(token);
    }
    markers.learn_tokens(template_text(files, for_tools));
    for (const Sample& sample : kSamples) learn(sample);
    for (const auto& [name, token] : named_tokens) {
      const std::optional<std::int32_t> id = markers.learn_tokens(token);
      if (name == "eos_token" && id && std::ranges::count(stop_ids, *id) == 0) stop_ids.push_back(*id);
    }
  }

  /// From the first form of `sample` whose texts the template writes. Some take only parts, or need tools.
  void learn(const Sample& sample) {
    const bool has_result = sample.roles.back() == "tool";
    for (const bool has_tools : {has_result, true}) {
      for (const char* content : {R"("a")", R"([{"type": "text", "text": "a"}])"}) {
        std::optional<ChatRendering> rendering;
        try {
          rendering.emplace(setting(kSampleSteps), sample_conversation(sample, content, has_tools),
                            Texts::placeholders);
        } catch (const Error&) {
          continue;  // A template need not take every order of roles.
        }
        const auto is_content = [&](const ChatRun& run) {
          return rendering->sources()[run.source].is_content;
        };
        if (std::ranges::none_of(rendering->runs(), is_content)) continue;
        const std::optional<std::int32_t> end = markers.learn(*rendering, has_result);
        if (sample.shows_end && end && stop_ids.empty()) stop_ids.push_back(*end);
        has_seen_turns = has_seen_turns || !has_result;
        return;
      }
    }
  }

  [[nodiscard]] ChatRendering::Setting setting(std::size_t steps = kSteps) const {
    const std::time_t now = std::time(nullptr);
    ChatRendering::Setting setting = {jinja, named_tokens, steps, {}};
    localtime_r(&now, &setting.now);
    return setting;
  }

  static ChatRendering on_placeholders(const ChatRendering::Setting& setting,
                                       const Conversation& conversation) try {
    return {setting, conversation, Texts::placeholders};
  } catch (const Error& error) {
    fail(error, "the model's chat template fails on this conversation: ", error.what(),
         ". Change the conversation, or lay the prompt out yourself and use `generate`.");
  }

  static ChatRendering on_texts(const ChatRendering::Setting& setting, const Conversation& conversation) try {
    return {setting, conversation, Texts::real};
  } catch (const Error& error) {
    refuse_dependence(error.what());
  }

  /// A template that takes none of the samples shows its markers only on the conversation itself.
  [[nodiscard]] ChatMarkers markers_for(const ChatRendering& placeholders) const {
    ChatMarkers all = markers;
    if (!has_seen_turns) all.learn(placeholders);
    return all;
  }

  jinja::Template jinja;
  std::map<std::string, std::string> named_tokens;
  ChatMarkers markers;
  bool has_seen_turns = false;
  std::vector<std::int32_t> stop_ids;
};

ChatTemplate::ChatTemplate(const TokenizerFiles& files, const Tokenizer& tokenizer, bool for_tools)
    : state_(std::make_unique<State>(files, tokenizer, for_tools)) {}

ChatTemplate::~ChatTemplate() = default;

ChatPrompt ChatTemplate::lay_out(const Conversation& conversation) const {
  const ChatRendering::Setting setting = state_->setting();
  const ChatRendering placeholders = State::on_placeholders(setting, conversation);
  const ChatMarkers markers = state_->markers_for(placeholders);
  const std::size_t counted = count_tokens(placeholders, markers);

  const ChatRendering real = State::on_texts(setting, conversation);
  compare_renderings(real, placeholders);
  markers.refuse_plain_markers(real);
  ChatPrompt prompt = {to_utf8(real.text()), markers.encode(real.text()), counted, outline_of(placeholders)};
  if (prompt.ids.size() > counted) refuse_dependence("it makes more tokens of it");
  return prompt;
}

std::size_t ChatTemplate::count(const Conversation& conversation) const {
  const ChatRendering placeholders = State::on_placeholders(state_->setting(), conversation);
  return count_tokens(placeholders, state_->markers_for(placeholders));
}

std::vector<std::int32_t> ChatTemplate::stop_ids() const {
  return state_->stop_ids;
}

std::vector<std::string> ChatTemplate::stop_strings() const {
  return state_->markers.stop_strings();
}

}  // namespace tercet
