#include "models/tokenizer/chat_template.h"

#include <algorithm>
#include <ctime>
#include <iomanip>
#include <locale>

#include "core/error.h"
#include "models/tokenizer/chat_style.h"
#include "models/tokenizer/description.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

using Kind = ChatStyle::Kind;

/// As Python strips text.
std::string trimmed(const std::string& content) {
  const Text text = decode_utf8(content, "a message");
  const auto is_space = [](char32_t code) { return is_white_space(code) || (code >= 0x1c && code <= 0x1f); };
  TextView kept = text;
  while (!kept.empty() && is_space(kept.back().code)) kept = kept.first(kept.size() - 1);
  while (!kept.empty() && is_space(kept.front().code)) kept = kept.subspan(1);
  return Utf8Word(kept).bytes;
}

std::string today() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::put_time(&local, "%d %b %Y");
  return text.str();
}

void check_turns(std::span<const ChatTurn> turns) {
  if (turns.empty()) fail(ErrorKind::bad_input, "the conversation is empty. Give at least one message.");
  for (std::size_t i = 0; i < turns.size(); ++i) {
    const std::string& role = turns[i].role;
    if (role != "system" && role != "user" && role != "assistant") {
      // The role is not shown, since it may be the content given in the wrong place.
      fail(ErrorKind::bad_input, "message ", i + 1, " has an unknown role. Use system, user or assistant.");
    }
    decode_utf8(turns[i].content, concat("message ", i + 1));
  }
}

const std::string& template_text(const TokenizerFiles& files) {
  const auto found = files.find(chat_template_file);
  if (found == files.end()) {
    fail(ErrorKind::bad_input,
         "the model has no chat template, so it was probably not trained to chat. Use `generate`, or the "
         "model's instruction-tuned version.");
  }
  return found->second;
}

TextPart markup(std::string text) {
  return {std::move(text), true};
}

}  // namespace

struct ChatTemplate::State {
  State(const TokenizerFiles& files, const Tokenizer& tokenizer)
      : tokenizer(tokenizer),
        start(named_token(files, "bos_token")),
        end(named_token(files, "eos_token")),
        style(recognize_chat_style(template_text(files), start)) {
    if (!style.start_token) start.clear();
  }

  [[nodiscard]] std::string end_of_turn() const {
    if (style.kind == Kind::llama2) return end;
    return style.kind == Kind::chat_ml ? "<|im_end|>" : "<|eot_id|>";
  }

  /// ChatML and Llama 3: each turn has a header with its role.
  [[nodiscard]] std::vector<TextPart> with_headers(std::span<const ChatTurn> turns) const {
    const bool chat_ml = style.kind == Kind::chat_ml;
    const auto header = [&](const std::string& role) {
      return markup(chat_ml ? "<|im_start|>" + role + "\n"
                            : "<|start_header_id|>" + role + "<|end_header_id|>\n\n");
    };
    std::vector<TextPart> parts{markup(start)};
    for (const ChatTurn& turn : turns) {
      parts.push_back(header(turn.role));
      if (style.dates && &turn == turns.data()) {
        parts.push_back({concat(style.dates->cutoff_line,
                                "\nToday Date: ", style.dates->fixed_today.value_or(today()), "\n\n")});
      }
      parts.push_back({style.trim ? trimmed(turn.content) : turn.content});
      parts.push_back(markup(end_of_turn() + (chat_ml ? "\n" : "")));
    }
    parts.push_back(header("assistant"));
    return parts;
  }

  /// Llama 2: roles follow from the order, and the system turn is the start of the user's first.
  [[nodiscard]] std::vector<TextPart> with_brackets(std::span<const ChatTurn> turns) const {
    std::string system;
    if (turns.front().role == "system") {
      system = "<<SYS>>\n" + turns.front().content + "\n<</SYS>>\n\n";
      turns = turns.subspan(1);
    }
    std::vector<TextPart> parts;
    bool alternates = turns.size() % 2 == 1;
    for (std::size_t i = 0; i < turns.size(); ++i) {
      const bool asks = i % 2 == 0;
      alternates = alternates && turns[i].role == (asks ? "user" : "assistant");
      const std::string content = i == 0 ? system + turns[i].content : turns[i].content;
      parts.push_back(markup(asks ? start + "[INST] " : " "));
      parts.push_back({style.trim ? trimmed(content) : content});
      parts.push_back(markup(asks ? " [/INST]" : " " + end));
    }
    if (!alternates) {
      fail(ErrorKind::bad_input,
           "Llama 2's chat template cannot express this order of roles. After an optional system message, "
           "user "
           "and assistant must take turns, with the user first and last.");
    }
    return parts;
  }

  const Tokenizer& tokenizer;
  std::string start;
  std::string end;
  ChatStyle style;
};

ChatTemplate::ChatTemplate(const TokenizerFiles& files, const Tokenizer& tokenizer)
    : state_(std::make_unique<State>(files, tokenizer)) {}

ChatTemplate::~ChatTemplate() = default;

std::vector<std::int32_t> ChatTemplate::encode(std::span<const ChatTurn> turns) const {
  check_turns(turns);
  const ChatStyle& style = state_->style;
  std::vector<ChatTurn> all(turns.begin(), turns.end());
  if (style.default_system && all.front().role != "system")
    all.insert(all.begin(), {"system", *style.default_system});
  return state_->tokenizer.encode_parts(style.kind == Kind::llama2 ? state_->with_brackets(all)
                                                                   : state_->with_headers(all));
}

std::vector<std::int32_t> ChatTemplate::stop_ids() const {
  std::vector<std::int32_t> stops;
  for (const std::string& token : {state_->end_of_turn(), state_->end}) {
    // A marker that the vocabulary lacks is spelled in several tokens, none of which ends a turn.
    const std::vector<std::int32_t> ids = state_->tokenizer.encode_parts(std::vector{markup(token)});
    if (ids.size() == 1 && std::ranges::count(stops, ids.front()) == 0) stops.push_back(ids.front());
  }
  return stops;
}

}  // namespace tercet
