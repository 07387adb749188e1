#include "models/tokenizer/chat_conversation.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/nesting.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDeepest = 64;
constexpr std::array kRoles = {"system", "developer", "user", "assistant", "tool"};

Json parse_json(std::string_view text, const std::string& place) {
  if (nests_deeper_than(text, kDeepest))
    fail(ErrorKind::bad_input, place, " nests more than ", kDeepest, " levels deep");
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {  // Its own words would quote the text.
    fail(ErrorKind::bad_input, place, " is not valid JSON in UTF-8, at byte ", error.byte);
  } catch (const Json::out_of_range&) {
    fail(ErrorKind::bad_input, place, " has a number that is too large");
  }
}

const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

bool is_list_of(const Json& list, bool (*holds)(const Json&)) {
  return list.is_array() && std::all_of(list.begin(), list.end(), holds);
}

bool is_object(const Json& value) {
  return value.is_object();
}

bool is_text_part(const Json& part) {
  return member(part, "type") == "text" && member(part, "text").is_string();
}

/// transformers drops the fields that are null, and gives reasoning under each name that templates read.
Json checked_message(const Json& given, std::size_t number) {
  const Json& role = member(given, "role");
  if (std::ranges::none_of(kRoles, [&](const char* known) { return role == known; })) {
    // The role is not shown, since it may be the content given in the wrong place.
    fail(ErrorKind::bad_input, "message ", number,
         " has an unknown role. Use system, developer, user, assistant or tool.");
  }
  const Json& content = member(given, "content");
  if (role != "tool" && !content.is_null() && !content.is_string() && !is_list_of(content, is_text_part)) {
    fail(ErrorKind::bad_input, "the content of message ", number,
         R"( is not text. Give a string, or a list of parts such as {"type": "text", "text": "Hi"}.)");
  }
  const Json* reasoning = nullptr;
  for (const char* name : {"reasoning", "thinking", "reasoning_content"}) {
    if (!member(given, name).is_null()) reasoning = &member(given, name);
  }
  Json message = Json::object();
  if (reasoning != nullptr) message["thinking"] = *reasoning;
  for (const auto& [name, value] : given.items()) {
    if (!value.is_null()) message[name] = value;
  }
  if (reasoning != nullptr) message["reasoning_content"] = *reasoning;
  return message;
}

std::shared_ptr<const Json> checked_variables(const Json& given) {
  Json variables = {{"messages", Json::array()},
                    {"tools", member(given, "tools")},
                    {"documents", nullptr},
                    {"add_generation_prompt", true}};
  if (!variables["tools"].is_null() && !is_list_of(variables["tools"], is_object))
    fail(ErrorKind::bad_input, "the tools must be a list of objects, each the JSON schema of a function");
  for (const char* name : {"add_generation_prompt", "enable_thinking"}) {
    const Json& flag = member(given, name);
    if (flag.is_null()) continue;
    if (!flag.is_boolean()) fail(ErrorKind::bad_input, '`', name, "` must be true or false");
    variables[name] = flag;
  }
  Json& messages = variables["messages"];
  for (const Json& message : given.at("messages"))
    messages.push_back(checked_message(message, messages.size() + 1));
  if (messages.empty()) fail(ErrorKind::bad_input, "the conversation is empty. Give at least one message.");
  return std::make_shared<const Json>(std::move(variables));
}

}  // namespace

Conversation::Conversation(std::span<const ChatTurn> turns, std::string_view tools,
                           std::optional<bool> enable_thinking) {
  Json given = Json::object();
  if (!tools.empty()) given["tools"] = parse_json(tools, "the list of tools");
  if (enable_thinking) given["enable_thinking"] = *enable_thinking;
  Json& messages = given["messages"] = Json::array();
  for (const ChatTurn& turn : turns) {
    if (!is_utf8(turn.content)) decode_utf8(turn.content, concat("message ", messages.size() + 1));
    messages.push_back({{"role", turn.role}, {"content", turn.content}});
  }
  variables_ = checked_variables(given);
}

Conversation Conversation::parse(std::string_view json, const std::string& place) {
  const Json given = parse_json(json, place);
  if (!member(given, "messages").is_array()) {
    fail(ErrorKind::bad_input, place,
         R"( has no list of messages. Write {"messages": [{"role": "user", "content": "Hi"}]}.)");
  }
  for (const auto& [name, value] : given.items()) {
    if (name != "messages" && name != "tools" && name != "enable_thinking" &&
        name != "add_generation_prompt") {
      fail(ErrorKind::bad_input, place, " has the unknown field ",
           Json(name).dump(-1, ' ', true).substr(0, 60),
           ". Use messages, tools, enable_thinking and add_generation_prompt.");
    }
  }
  Conversation conversation;
  conversation.variables_ = checked_variables(given);
  return conversation;
}

bool Conversation::has_tools() const {
  return !variables_->at("tools").is_null();
}

}  // namespace tercet
