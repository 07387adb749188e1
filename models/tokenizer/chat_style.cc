#include "models/tokenizer/chat_style.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "core/error.h"
#include "models/tokenizer/jinja_outline.h"

namespace tercet {
namespace {

using Kind = ChatStyle::Kind;

/// Markers of other kinds. Where a template has several, the first names it.
constexpr std::pair<const char*, const char*> strangers[] = {
    {"<|im_sep|>", "Phi-4"},
    {"<start_of_turn>", "Gemma"},
    {"<|turn>", "Gemma 4"},
    {"<|channel|>", "gpt-oss"},
    {"<|end|>", "Phi-3"},
    {"[gMASK]", "GLM"},
    {"<|user|>", "Zephyr"},
    {"[INST]", "Mistral"},
    {"<|header_start|>", "Llama 4"},
    {"### Instruction", "Alpaca"},
    {"USER:", "Vicuna"},
    {"GPT4 Correct", "OpenChat"},
    {"<\uff5cUser\uff5c>", "DeepSeek"},
    {"<|START_OF_TURN_TOKEN|>", "Command R"},
    {"<|start_of_role|>", "Granite"},
};

[[noreturn]] void refuse(const std::string& description) {
  fail(ErrorKind::bad_input, "the model's chat template ", description,
       ", which is not supported (supported: ChatML, Llama 2, Llama 3). Lay the prompt out yourself and use "
       "`generate`.");
}

/// The first few short literals that are more than a lower-case word such as "role".
std::string quote_markers(const JinjaOutline& outline) {
  std::vector<std::string> markers;
  for (const JinjaOutline::Literal& literal : outline.literals()) {
    std::string text = literal.text;
    std::erase_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
    const bool telling =
        text.size() <= 40 && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_ ") != std::string::npos;
    if (telling && markers.size() < 4 && std::ranges::count(markers, text) == 0) markers.push_back(text);
  }
  std::string list;
  for (const std::string& marker : markers) list += concat(list.empty() ? "" : ", ", '"', marker, '"');
  return list.empty() ? "has no markers" : "has the markers " + list;
}

/// The line ends tell ChatML and Llama 3 from templates that borrow their markers.
Kind recognize_kind(const JinjaOutline& outline) {
  if (outline.writes("<|start_header_id|>assistant<|end_header_id|>\n\n") && outline.writes("<|eot_id|>")) {
    return Kind::llama3;
  }
  if (outline.writes("<|im_start|>") && outline.writes("<|im_end|>") && !outline.writes("<|im_sep|>") &&
      (outline.writes("assistant\n") || !outline.writes("<|im_start|>assistant"))) {
    return Kind::chat_ml;
  }
  if (outline.writes("[INST]") && outline.writes("<<SYS>>")) return Kind::llama2;
  for (const auto& [marker, name] : strangers) {
    if (outline.writes(marker)) refuse(concat("looks like that of ", name, " (it has ", marker, ")"));
  }
  refuse(quote_markers(outline));
}

bool trims_contents(const JinjaOutline& outline) {
  return std::ranges::any_of(
      std::array{"content", "content']", "content)", "content'])"}, [&](const char* value) {
        return outline.runs(concat(value, "|trim")) || outline.runs(concat(value, ".strip()"));
      });
}

/// The first literal that a tag assigns to a variable whose name has `word` in it, if it is not empty.
std::optional<std::string> assigned(const JinjaOutline& outline, std::string_view word) {
  for (const auto& [code, text] : outline.literals()) {
    const bool assigns =
        (code.starts_with("set") || code.starts_with("-set")) && code.find('=') + 1 == code.size();
    if (assigns && code.find(word) != std::string::npos && !text.empty()) return text;
  }
  return std::nullopt;
}

/// A default is written out as a whole turn, or given to a variable.
std::optional<std::string> default_system(const JinjaOutline& outline, std::string_view opening,
                                          std::string_view closing) {
  for (const auto& [code, text] : outline.literals()) {
    const std::size_t begin = text.find(opening);
    const std::size_t end = begin == std::string::npos ? begin : text.find(closing, begin + opening.size());
    if (end != std::string::npos) return text.substr(begin + opening.size(), end - begin - opening.size());
  }
  // Llama 2's templates often hold a default behind a switch that is off.
  if (outline.runs("false==true") || outline.runs("USE_DEFAULT_PROMPT")) return std::nullopt;
  std::optional<std::string> text = assigned(outline, "system");
  if (text && text->find(opening) != std::string::npos) return std::nullopt;
  return text;
}

std::optional<ChatStyle::Dates> read_dates(const JinjaOutline& outline) {
  for (const auto& [code, text] : outline.literals()) {
    const std::size_t begin = text.find("Cutting Knowledge Date: ");
    if (begin == std::string::npos) continue;
    ChatStyle::Dates dates{.cutoff_line = text.substr(begin, text.find('\n', begin) - begin)};
    if (outline.runs("strftime_now('%d %b %Y')")) return dates;
    dates.fixed_today = assigned(outline, "date");
    if (!dates.fixed_today || outline.runs("strftime_now")) refuse("is Llama 3's with another form of date");
    return dates;
  }
  return std::nullopt;
}

}  // namespace

ChatStyle recognize_chat_style(std::string_view jinja, std::string_view start_token) {
  const JinjaOutline outline(jinja);
  ChatStyle style{.kind = recognize_kind(outline)};
  if (outline.writes("<think>")) refuse("looks like that of a reasoning model (it has <think>)");
  // Some ChatML models call the marker of a turn their start token.
  const bool spelled_out =
      !start_token.empty() && !start_token.starts_with("<|im_") && outline.writes(start_token);
  style.start_token = outline.runs("bos_token") || spelled_out;
  style.trim = trims_contents(outline);
  switch (style.kind) {
    case Kind::chat_ml:
      style.default_system = default_system(outline, "<|im_start|>system\n", "<|im_end|>");
      break;
    case Kind::llama2:
      style.default_system = default_system(outline, "<<SYS>>\n", "\n<</SYS>>");
      break;
    case Kind::llama3:
      style.default_system = default_system(outline, "system<|end_header_id|>\n\n", "<|eot_id|>");
      style.dates = read_dates(outline);
      if (style.dates && !style.default_system) style.default_system = "";
      break;
  }
  return style;
}

}  // namespace tercet
