#include "models/tokenizer/chat_rendering.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "models/jinja/printing.h"

namespace tercet {
namespace {

using Json = nlohmann::ordered_json;
using jinja::Origin;
using jinja::Value;
using Tags = std::span<const std::string_view>;

/// What a rendering may take: a fixed amount, and more for each unit of the conversation's size.
struct Limit {
  std::size_t fixed;
  std::size_t each;

  [[nodiscard]] std::size_t at(std::size_t size) const { return fixed + each * size; }
};
constexpr std::size_t kStepsEach = 64;
constexpr Limit kBytes = {32 << 20, 128};
constexpr Limit kCharacters = {256 << 10, 16};

constexpr std::size_t kMostSize = 64 << 20;  ///< So that the sources' numbers fit an Origin.

/// The words of tools, calls and JSON Schema. They are the same for everyone, and templates look for them.
constexpr std::string_view kSchemaWords[] = {"$defs",      "$ref",        "additionalProperties",
                                             "allOf",      "anyOf",       "arguments",
                                             "array",      "boolean",     "const",
                                             "default",    "description", "enum",
                                             "format",     "function",    "id",
                                             "integer",    "items",       "name",
                                             "null",       "nullable",    "number",
                                             "object",     "oneOf",       "parameters",
                                             "properties", "required",    "response",
                                             "return",     "strict",      "string",
                                             "text",       "title",       "type"};

constexpr std::array<std::string_view, 2> kUserTags = {"<tool_response>", "</tool_response>"};
constexpr std::array<std::string_view, 3> kSystemTags = {"/think", "/no_think", "/system_override"};

std::size_t size_of(const Json& value) {
  std::size_t size = 16 + (value.is_string() ? value.get_ref<const std::string&>().size() : 0);
  if (!value.is_structured()) return size;
  for (auto item = value.begin(); item != value.end(); ++item)
    size += size_of(*item) + (value.is_object() ? item.key().size() : 0);
  return size;
}

/// Turns a conversation into a template's values, and numbers their sources.
class Converter {
 public:
  Converter(jinja::Budget& budget, std::vector<ChatSource>& sources, bool hides)
      : budget_(budget), sources_(sources), hides_(hides) {}

  jinja::Entries variables(const Json& given) {
    jinja::Entries entries(budget_);
    for (const auto& [name, value] : given.items()) {
      message_ = 0;
      role_ = "";
      entries.emplace_back(jinja::make_text(budget_, name),
                           name == "messages" ? list(value, &Converter::message) : data(value));
    }
    return entries;
  }

 private:
  Value list(const Json& given, Value (Converter::*convert)(const Json&)) {
    jinja::Values items(budget_);
    for (const Json& item : given) items.push_back((this->*convert)(item));
    return items;
  }

  Value message(const Json& given) {
    ++message_;
    role_ = given.at("role").get<std::string>();
    jinja::Entries fields(budget_);
    for (const auto& [name, value] : given.items()) {
      Value key = field_name(name);
      is_reasoning_ = name == "thinking" || name.starts_with("reasoning");
      const bool is_content = name == "content" || is_reasoning_;
      fields.emplace_back(std::move(key), name == "role" ? jinja::make_text(budget_, role_)
                                          : is_content   ? content(value)
                                                         : data(value));
    }
    is_reasoning_ = false;
    return fields;
  }

  Value field_name(std::string_view name) {
    const auto is_plain = [](char each) { return each == '_' || (each >= 'a' && each <= 'z'); };
    return std::ranges::all_of(name, is_plain) ? jinja::make_text(budget_, name) : word(name);
  }

  Value content(const Json& given) {
    if (given.is_array()) return list(given, &Converter::content);
    if (given.is_object()) return object(given, "text");
    if (!given.is_string()) return data(given);
    const Tags tags = role_ == "assistant" ? Tags(kAssistantTags)
                      : role_ == "user"    ? Tags(kUserTags)
                      : role_ == "tool"    ? Tags()
                                           : Tags(kSystemTags);
    const std::string_view text = given.get_ref<const std::string&>();
    return source(text, true, [&](jinja::Text& out, Origin origin) {
      std::size_t done = 0;
      for (std::size_t at = 0; (at = text.find_first_of("</", at)) != text.npos;
           at = std::max(at + 1, done)) {
        const auto tag =
            std::ranges::find_if(tags, [&](auto each) { return text.substr(at).starts_with(each); });
        if (tag == tags.end()) continue;
        add_words(out, text.substr(done, at - done), origin, role_);
        done = at + tag->size();
        if (text.substr(done).starts_with('\n')) ++done;
        append(out, text.substr(at, done - at), role_ == "assistant" ? Origin{} : origin);
      }
      add_words(out, text.substr(done), origin, role_);
    });
  }

  /// Anything of a tool or a call.
  Value data(const Json& given) {
    if (given.is_array()) return list(given, &Converter::data);
    if (given.is_object()) return object(given, std::nullopt);
    if (given.is_string()) return word(given.get_ref<const std::string&>());
    if (given.is_number()) return number(given);
    return given.is_boolean() ? Value(given.get<bool>()) : jinja::None{};
  }

  Value object(const Json& given, std::optional<std::string_view> content_key) {
    jinja::Entries entries(budget_);
    for (const auto& [name, value] : given.items()) {
      Value key = word(name);
      const bool was_inside = is_inside_;
      is_inside_ |= name == "arguments" || name == "parameters" || role_ == "tool";
      entries.emplace_back(std::move(key), name == content_key ? content(value) : data(value));
      const bool has_source =
          value.is_string() && sources_.back().text == value.get_ref<const std::string&>();
      if (has_source && !is_inside_ && (name == "name" || name == "id")) sources_.back().is_name = true;
      is_inside_ = was_inside;
    }
    return entries;
  }

  Value word(std::string_view text) {
    if (std::ranges::count(kSchemaWords, text) > 0) return jinja::make_text(budget_, text);
    return source(text, false, [&](jinja::Text& out, Origin origin) { add_words(out, text, origin, ""); });
  }

  Value number(const Json& given) {
    const auto value = given.get<double>();
    // The parser has rounded an integer of more than 64 bits to a float.
    if (std::abs(value) >= 0x1p63 && std::abs(value) < 1e100)
      jinja::unsupported("a number beyond 64 bits in " + ChatSource{.message = message_}.place());
    const Origin origin = next_origin();
    const auto make = [&](const Json& from) -> Value {
      if (given.is_number_float()) return jinja::Real{from.get<double>(), origin};
      return jinja::Integer{from.get<std::int64_t>(), origin};
    };
    Value shown = make(hides_ && value != 0 ? Json(1) : given);
    sources_.push_back({.text = to_utf8(*to_string(budget_, make(given)).text()),
                        .message = message_,
                        .characters = length(to_string(budget_, shown))});
    return shown;
  }

  [[nodiscard]] Origin next_origin() const { return {static_cast<std::uint32_t>(sources_.size())}; }

  /// `write` appends what the template is given for `text`.
  template <class Write>
  Value source(std::string_view text, bool is_content, const Write& write) {
    jinja::Text out(budget_);
    write(out, next_origin());
    const auto own = std::ranges::count_if(out, [](jinja::Char each) { return each.origin.source != 0; });
    sources_.push_back({std::string(text), message_, is_content, role_ == "tool",
                        static_cast<std::size_t>(own), is_reasoning_});
    return out;
  }

  /// A placeholder has nine letters and digits, which Mistral's templates demand of a call's id. Equal texts
  /// of one `group` get the same one, since templates compare messages, and match calls by id and parameters
  /// by name. Each role is a group, so that the model's replies cannot be guesses at the user's messages.
  void add_words(jinja::Text& out, std::string_view text, Origin origin, const std::string& group) {
    const jinja::Text words = jinja::make_text(budget_, text, origin);
    if (!hides_ || std::ranges::all_of(words, jinja::is_space, &jinja::Char::code)) return append(out, words);
    const std::size_t number = numbers_.emplace(std::pair(group, text), numbers_.size()).first->second;
    append(out, 'x' + std::to_string(100'000'000 + number).substr(1), origin);
  }

  jinja::Budget& budget_;
  std::vector<ChatSource>& sources_;
  const bool hides_;
  std::map<std::pair<std::string, std::string_view>, std::size_t> numbers_;
  std::size_t message_ = 0;
  std::string role_;
  bool is_reasoning_ = false;
  bool is_inside_ = false;  ///< The arguments, the parameters or the result of a call.
};

}  // namespace

std::string ChatSource::place() const {
  return message == 0 ? "a tool" : "message " + std::to_string(message);
}

ChatRendering::ChatRendering(const Setting& setting, const Conversation& conversation, Texts texts)
    : size_(size_of(conversation.variables())),
      budget_(setting.steps + kStepsEach * size_, kBytes.at(size_)),
      text_(budget_) {
  if (size_ > kMostSize) jinja::refuse("the conversation is larger than 64 MiB");
  jinja::Entries variables =
      Converter(budget_, sources_, texts == Texts::placeholders).variables(conversation.variables());
  for (const auto& [name, token] : setting.named_tokens)
    variables.emplace_back(jinja::make_text(budget_, name), jinja::make_text(budget_, token));
  text_ = setting.jinja.render(variables, setting.now);
  if (text_.size() > kCharacters.at(size_)) jinja::refuse("its output is longer than the limit");
}

bool ChatRendering::has_names() const {
  return std::any_of(sources_.begin() + 1, sources_.end(),
                     [](const ChatSource& source) { return !source.is_content; });
}

std::vector<ChatRun> ChatRendering::runs() const {
  std::vector<ChatRun> runs;
  for (auto begin = text_.begin(); begin != text_.end();) {
    const std::uint32_t source = begin->origin.source;
    const auto end =
        std::find_if(begin, text_.end(), [&](jinja::Char each) { return each.origin.source != source; });
    runs.push_back({source, {begin, end}});
    begin = end;
  }
  return runs;
}

}  // namespace tercet
