// A tokenizer's files, with their patterns and chat template, and texts.

#include <nlohmann/json.hpp>

#include "core/files.h"
#include "fuzz/files.h"
#include "fuzz/texts.h"

namespace tercet::fuzz {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

/// The files are a card's, which nothing has checked, unless the first part is "folder".
void run(const Input& input) {
  TokenizerFiles files;
  if (!input.empty() && input.front().name == "folder") {
    const test::TemporaryFolder folder;
    write_files(folder, input);
    files = read_tokenizer_files(folder.path());
  } else {
    for (const auto& [name, content] : input) files[name] = content;
  }
  tokenize_texts(files, input);
}

/// With a vocabulary of a few tokens, since building it would take most of each run.
std::string shortened(const std::string& tokenizer_json) {
  json description = json::parse(tokenizer_json);
  json& model = description["model"];
  if (model["vocab"].is_array()) return tokenizer_json;  // The Unigram sample is small already.
  json vocabulary = {{"a", 10},      {"b", 11},      {"ab", 12},    {"##b", 13},
                     {"\u2581", 14}, {"\u0120", 15}, {"<0x20>", 16}};
  if (model["unk_token"].is_string()) vocabulary[model["unk_token"].get<std::string>()] = 17;
  model["vocab"] = vocabulary;
  if (model.contains("merges")) model["merges"] = {"a b"};
  return description.dump();
}

Input from_folder(const fs::path& folder) {
  Input input = {awkward_text()};
  for (const auto& [name, content] : read_tokenizer_files(folder))
    input.push_back({name, name == "tokenizer.json" ? shortened(content) : content});
  return input;
}

Input word_piece_folder() {
  return {
      {"folder"},
      {"vocab.txt", "[UNK]\n[CLS]\n[SEP]\na\n##b\r\nthe\n"},
      {"tokenizer_config.json", R"({"do_lower_case": true, "tokenizer_class": "BertTokenizerFast"})"},
      {"special_tokens_map.json", R"({"additional_special_tokens": [{"content": "the", "lstrip": true}]})"},
      {"added_tokens.json", R"({"cafe": 6})"},
      awkward_text()};
}

Input byte_level_chat(const std::string& chat_template) {
  return {{"vocab.json", R"({"<|endoftext|>": 0, "a": 1, "b": 2, "ab": 3, "\u0120": 4})"},
          {"merges.txt", "#version: 0.2\na b\n"},
          {"tokenizer_config.json", R"({"bos_token": "<s>", "added_tokens_decoder": {
               "5": {"content": "<|im_end|>", "special": true}, "6": {"content": "<s>", "rstrip": true}}})"},
          {"chat_template.jinja", chat_template},
          awkward_text()};
}

Input from_gguf(const std::string& model) {
  json description = json::parse(R"({"version": 1, "pre": "qwen2", "unknown": 0, "bos": 1, "eos": 2,
      "tokens": ["<unk>", "<s>", "</s>", "<0x41>", "\u2581", "a", "b", "ab", [255]], "merges": ["a b"],
      "token_type": [2, 3, 3, 6, 1, 1, 1, 4, 1], "scores": [0, 0, 0, 0, -1, -2, -3, -0.5, -9],
      "add_space_prefix": true, "add_bos_token": true})");
  description["model"] = model;
  return {{"gguf_tokenizer.json", description.dump()}, awkward_text()};
}

/// With what a character map removes, composes and lengthens, and clusters of each kind.
Input mapped_text() {
  Input input = from_folder(sample("tokenizers") / "unigram");
  input.push_back(
      {"text", "\x01\ufdfa\x01 e\u0301\u0600 \u0915\u094d\u0958\u0301\u2764\u200d\u2122 0000zip"});
  return input;
}

std::vector<Input> seeds() {
  std::vector<Input> inputs = {word_piece_folder(), from_gguf("llama"), from_gguf("gpt2"), from_gguf("bert"),
                               mapped_text()};
  for (const char* name : {"bert-classifier", "roberta-classifier", "gpt2", "llama3", "qwen2"})
    inputs.push_back(from_folder(sample("tiny") / name));
  for (const fs::path& folder : fs::directory_iterator(sample("tokenizers")))
    inputs.push_back(from_folder(folder));
  for (const fs::path& file : fs::directory_iterator(sample("chat_templates")))
    inputs.push_back(byte_level_chat(read_file(file)));
  return inputs;
}

}  // namespace

const Target tokenizer = {run, seeds};

}  // namespace tercet::fuzz
