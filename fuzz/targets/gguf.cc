// A GGUF file: its header, tensors, model and tokenizer.

#include "models/gguf/gguf.h"

#include <fcntl.h>

#include <algorithm>
#include <sstream>

#include "core/error.h"
#include "core/files.h"
#include "fuzz/files.h"
#include "fuzz/texts.h"
#include "models/gguf/file_names.h"
#include "models/gguf/header.h"
#include "models/model.h"
#include "tests/support/gguf_builder.h"

namespace tercet::fuzz {
namespace {

constexpr const char* kFirstPart = "model-00001-of-00002.gguf";

/// The first line is a tag, and the others are a repository's files.
void choose_among(const std::string& text) {
  std::istringstream lines(text);
  std::string tag;
  std::getline(lines, tag);
  std::set<std::string> files;
  for (std::string line; std::getline(lines, line);) files.insert(line);
  const std::set<std::string> models = tercet::gguf::models_among(files);
  (void)tercet::gguf::list_tags(models);
  if (const auto model = tercet::gguf::choose_model(models, tag))
    ensure(models.contains(*model), "a model that is not there was chosen");
}

/// A part "load" loads the model, and a part "text" its tokenizer. Without either, the tensors are read.
void run(const Input& input) {
  const test::TemporaryFolder folder;
  write_files(folder, input);
  const auto has = [&](std::string_view name) { return std::ranges::count(input, name, &Part::name) > 0; };
  const std::filesystem::path path = folder.path() / (has(kFirstPart) ? kFirstPart : "model.gguf");
  if (has("names")) return choose_among(std::ranges::find(input, "names", &Part::name)->content);
  if (has("load")) return load_model(path).weights.hold_all();
  if (has("text")) return tokenize_texts(read_tokenizer_files(path), input);
  const Gguf file(path);
  for (const std::string& name : file.names()) (void)file.read(name);
}

Input checkpoint(const std::string& name, const Part& use) {
  const std::filesystem::path path = sample("tiny") / name;
  const std::string bytes = read_file(path);
  const std::size_t kept = tercet::gguf::read_header(OpenFile(path, O_RDONLY)).data_start;
  return {{"model.gguf", bytes.substr(0, kept)}, {"filler", std::to_string(bytes.size() - kept)}, use};
}

Input vocabulary(const std::string& model) {
  const std::vector<std::string> tokens = {"<unk>", "<s>", "</s>", "<0x41>",  "\u2581",
                                           "a",     "b",   "ab",   "\u2581ab"};
  test::GgufBuilder file;
  file.set("tokenizer.ggml.model", model)
      .set("tokenizer.ggml.pre", std::string("llama-bpe"))
      .set("tokenizer.ggml.tokens", tokens)
      .set("tokenizer.ggml.token_type", std::vector{2, 3, 3, 6, 1, 1, 1, 1, 4})
      .set("tokenizer.ggml.scores", std::vector<float>(tokens.size(), -1))
      .set("tokenizer.ggml.merges", std::vector<std::string>{"a b"})
      .set("tokenizer.ggml.unknown_token_id", 0)
      .set("tokenizer.ggml.bos_token_id", 1)
      .set("tokenizer.ggml.eos_token_id", 2)
      .set("tokenizer.ggml.add_eos_token", true);
  return {{"model.gguf", file.file()}, awkward_text()};
}

std::string part(int index) {
  test::GgufBuilder file;
  file.set("split.no", index).set("split.count", 2).set("split.tensors.count", 2);
  return file.tensor(concat("t", index), {8}, 0, 0).file(std::string(32, '\0'));
}

std::vector<Input> seeds() {
  std::vector<Input> inputs = {
      {{"model.gguf", read_file(sample("reference/types.gguf"))}},
      {{"model.gguf", test::GgufBuilder().set("general.alignment", 32).tensor("t", {32, 1}, 8, 0).file()},
       {"filler", "64"}},
      {{kFirstPart, part(0)}, {"model-00002-of-00002.gguf", part(1)}},
      {{"names", "q8_0\nm-fp16.gguf\nm-UD-Q4_K_XL.gguf\nQ8_0/m-00002-of-00002.gguf\nmmproj.gguf"}},
      vocabulary("llama"),
      vocabulary("gpt2"),
      vocabulary("bert"),
      checkpoint("qwen2.gguf", awkward_text())};
  for (const char* name : {"gpt2.gguf", "llama3.gguf", "qwen2.gguf"})
    inputs.push_back(checkpoint(name, {"load"}));
  return inputs;
}

}  // namespace

const Target gguf = {run, seeds};

}  // namespace tercet::fuzz
