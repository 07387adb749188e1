#include "models/tokenizer/gguf_roles.h"

#include <algorithm>
#include <cctype>
#include <span>
#include <string_view>

#include "core/error.h"
#include "models/gguf/gguf.h"

namespace tercet {
namespace {

using Ids = std::vector<std::int32_t>;
using Texts = std::vector<std::string_view>;

/// The ids of a file's tokens.
class TokenIds {
 public:
  explicit TokenIds(const Gguf& file) : file_(file) {
    if (const auto* tokens = file.find<std::vector<std::string>>("tokenizer.ggml.tokens")) tokens_ = *tokens;
  }

  /// Those that the header gives for `roles`, such as "eos".
  [[nodiscard]] Ids named(const Texts& roles) const {
    Ids ids;
    for (const std::string_view role : roles) {
      const auto* id = file_.find<std::int64_t>(concat("tokenizer.ggml.", role, "_token_id"));
      if (id != nullptr && *id >= 0 && *id < std::ssize(tokens_))
        ids.push_back(static_cast<std::int32_t>(*id));
    }
    return ids;
  }

  [[nodiscard]] Ids spelled(const Texts& texts) const {
    Ids ids;
    for (const std::string_view text : texts) {
      const auto found = std::ranges::find(tokens_, text);
      if (found != tokens_.end()) ids.push_back(static_cast<std::int32_t>(found - tokens_.begin()));
    }
    return ids;
  }

  [[nodiscard]] bool has(const Texts& texts) const { return spelled(texts).size() == texts.size(); }

 private:
  const Gguf& file_;
  std::span<const std::string> tokens_;
};

void append(Ids& ids, const Ids& more) {
  ids.insert(ids.end(), more.begin(), more.end());
}

/// The tokens that end a text or a turn in some family of models.
Ids ends_by_text(const TokenIds& tokens, GgufRoles& roles) {
  Ids ids = tokens.spelled({"<|endoftext|>",
                            "<|end_of_text|>",
                            "<|im_end|>",
                            "<|eot_id|>",
                            "<|eom_id|>",
                            "<|eot|>",
                            "<|return|>",
                            "<|call|>",
                            "<|calls|>",
                            "<|flush|>",
                            "<|ifm|im_end|>",
                            "<end_of_turn>",
                            "<end_of_utterance>",
                            "<eos>",
                            "<turn|>",
                            "<|tool_response>",
                            "<EOT>",
                            "_<EOT>",
                            "[EOT]",
                            "[EOS]",
                            "[e~[",
                            "<\uff5cend\u2581of\u2581sentence\uff5c>"});
  // In Gemma's vocabulary this is the HTML tag.
  if (!tokens.has({"<|tool_response>"})) append(ids, tokens.spelled({"</s>"}));
  // Where a reply has several messages, this ends only one of them.
  const bool several = (tokens.has({"<|call|>"}) || tokens.has({"<|calls|>"})) &&
                       (tokens.has({"<|return|>"}) || tokens.has({"<|flush|>"}));
  append(several ? roles.shown : ids, tokens.spelled({"<|end|>"}));
  return ids;
}

/// The markers for filling in the middle of code. A text counts only where the header gives no id.
void add_code_markers(const TokenIds& tokens, GgufRoles& roles) {
  const auto marker = [&](const Texts& keys, const Texts& texts) {
    Ids ids = tokens.named(keys);
    if (!ids.empty()) return ids;
    ids = tokens.spelled(texts);
    ids.resize(std::min<std::size_t>(ids.size(), 1));
    append(roles.control, ids);
    return ids;
  };
  marker({"fim_pre", "prefix"}, {"<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<|code_prefix|>",
                                 "<|prefix|>", "<PRE>", "\u2581<PRE>", "<\uff5cfim\u2581begin\uff5c>"});
  marker({"fim_suf", "suffix"}, {"<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<|code_suffix|>",
                                 "<|suffix|>", "<SUF>", "\u2581<SUF>", "<\uff5cfim\u2581hole\uff5c>"});
  marker({"fim_mid", "middle"}, {"<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<|code_middle|>",
                                 "<|middle|>", "<MID>", "\u2581<MID>", "<\uff5cfim\u2581end\uff5c>"});
  append(roles.ends, marker({"fim_pad"}, {"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"}));
  append(roles.ends,
         marker({"fim_rep"}, {"<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"}));
  append(roles.ends, marker({"fim_sep"}, {"<|file_sep|>"}));
}

/// GGUF does not record which tokens take white space, so the model's name has to tell.
void add_stripping(const Gguf& file, const TokenIds& tokens, GgufRoles& roles) {
  const auto* stored = file.find<std::string>("general.name");
  std::string name = stored == nullptr ? "" : *stored;
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto mentions = [&](const char* family) { return name.find(family) != std::string::npos; };
  if (mentions("phi-3") || mentions("phi3")) {
    roles.strip_right = true;
    roles.keep_right = tokens.spelled({"<unk>", "<s>", "<|endoftext|>"});
  } else if (mentions("modern-bert")) {
    roles.strip_left = tokens.spelled({"[MASK]"});
  }
}

}  // namespace

GgufRoles read_gguf_roles(const Gguf& file) {
  const TokenIds tokens(file);
  GgufRoles roles = {.ends = tokens.named({"eos"}),
                     .shown = tokens.spelled({"<|start|>", "<|channel|>", "<|constrain|>", "<|message|>"})};
  const auto* model = file.find<std::string>("tokenizer.ggml.model");
  if (roles.ends.empty() && model != nullptr && *model == "llama") roles.ends = {2};
  append(roles.ends, tokens.named({"eot", "eom"}));
  roles.control = ends_by_text(tokens, roles);
  append(roles.ends, roles.control);
  add_code_markers(tokens, roles);
  add_stripping(file, tokens, roles);
  return roles;
}

}  // namespace tercet
