// A chat template, run on the conversations that follow it.

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/files.h"
#include "fuzz/target.h"
#include "models/jinja/template.h"
#include "models/tokenizer/chat_template.h"
#include "models/tokenizer/description.h"
#include "models/tokenizer/unicode.h"
#include "tests/support/paths.h"

namespace tercet::fuzz {
namespace {

std::filesystem::path data(const char* path) {
  return test::source_folder() / "tests/data" / path;
}

/// With small limits, so that a template that reaches them costs little.
void render_alone(const std::string& source) {
  jinja::Budget budget(100'000, 1 << 20);
  const jinja::Text text = jinja::Template(source).render(jinja::Entries(budget), {.tm_mday = 1});
  ensure(is_utf8(to_utf8(text)), "a rendering is not UTF-8");
}

void converse(const std::string& source, const std::string& json) {
  static const TokenizerFiles vocabulary = read_tokenizer_files(data("tokenizers/qwen2"));
  static const Tokenizer tokenizer(vocabulary);
  const Conversation conversation = Conversation::parse(json, "the conversation");
  TokenizerFiles files = vocabulary;
  files[chat_template_file] = source;
  const ChatPrompt prompt = ChatTemplate(files, tokenizer).lay_out(conversation);
  ensure(is_utf8(prompt.text) && prompt.ids.size() <= prompt.counted, "a prompt is longer than its count");
}

void run(const Input& input) {
  std::string source;
  for (const auto& [name, content] : input) {
    if (name == "piece") render_alone(content);
    if (name == "template") source = content;
    if (name == "conversation.json") converse(source, content);
  }
}

std::vector<Input> seeds() {
  const auto cases = nlohmann::json::parse(read_file(data("reference/chat.json")));
  std::vector<Input> inputs;
  for (const nlohmann::json& item : cases.at("jinja")) {
    if (!item[1].is_null()) inputs.push_back({{"piece", item[0]}});
  }
  const std::string source = read_file(data("chat_templates/reasoning-tools.jinja"));
  for (const nlohmann::json& item : cases.at("chats"))
    inputs.push_back({{"template", source}, {"conversation.json", item[0]}});
  return inputs;
}

}  // namespace

const Target chat = {run, seeds};

}  // namespace tercet::fuzz
