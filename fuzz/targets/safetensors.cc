// A Hugging Face folder: its safetensors files, their index, and the settings that describe the model.

#include "models/checkpoint/safetensors.h"

#include <cstring>

#include "core/files.h"
#include "fuzz/files.h"
#include "models/model.h"
#include "tests/support/gguf_builder.h"

namespace tercet::fuzz {
namespace {

constexpr std::string_view kHeader = "header of ";

std::string with_length(const std::string& header) {
  return test::GgufBuilder::bytes_of(header);
}

/// The part "header of FILE" is the start of that file without its length, so that it can be changed as JSON.
void run(const Input& input) {
  Input files = input;
  for (Part& part : files) {
    if (part.name.starts_with(kHeader)) part = {part.name.substr(kHeader.size()), with_length(part.content)};
  }
  const test::TemporaryFolder folder;
  write_files(folder, files);
  if (std::filesystem::exists(folder.path() / "config.json")) {
    folder.write("vocab.txt", "a");
    Model model = load_model(folder.path());
    model.weights.hold_all();
    card_from_json(card_to_json(model.card));
    return;
  }
  const Safetensors tensors(folder.path());
  for (const std::string& name : tensors.names()) (void)tensors.read(name);
}

Input checkpoint(const std::string& name) {
  const std::filesystem::path folder = sample("tiny") / name;
  const std::string weights = read_file(folder / "model.safetensors");
  std::uint64_t length = 0;
  std::memcpy(&length, weights.data(), sizeof length);
  Input input = {{"header of model.safetensors", weights.substr(sizeof length, length)},
                 {"filler", std::to_string(weights.size() - sizeof length - length)}};
  for (const char* file : {"config.json", "generation_config.json"}) {
    if (std::filesystem::exists(folder / file)) input.push_back({file, read_file(folder / file)});
  }
  return input;
}

Input sentence_model() {
  Input input = checkpoint("bert-classifier");
  input.insert(input.end(),
               {{"modules.json", R"([{"type": "sentence_transformers.models.Transformer"},
                                     {"type": "sentence_transformers.models.Pooling", "path": "pooling"},
                                     {"type": "sentence_transformers.models.Normalize"}])"},
                {"pooling/config.json", R"({"pooling_mode_cls_token": true, "pooling_mode_max": false})"},
                {"sentence_bert_config.json", R"({"max_seq_length": 8, "do_lower_case": false})"}});
  return input;
}

std::vector<Input> seeds() {
  const std::string header = R"({"__metadata__": {"format": "pt"},
      "a": {"dtype": "F32", "shape": [2, 2], "data_offsets": [0, 16]},
      "b": {"dtype": "F16", "shape": [2], "data_offsets": [16, 20]},
      "c": {"dtype": "BF16", "shape": [1, 2], "data_offsets": [20, 24]},
      "d": {"dtype": "F64", "shape": [], "data_offsets": [24, 32]}})";
  std::vector<Input> inputs = {
      {{"model.safetensors", with_length(header) + std::string(32, '1')}},
      {{"header of model.safetensors", header}, {"filler", "32"}},
      {{"model.safetensors.index.json", R"({"weight_map": {"a": "x.safetensors", "b": "y.safetensors"}})"},
       {"header of x.safetensors", header},
       {"filler", "32"},
       {"y.safetensors", with_length(header) + std::string(32, '2')}},
      sentence_model()};
  for (const char* name : {"bert-tagger", "distilbert-classifier", "roberta-classifier", "gpt2", "llama3",
                           "qwen2", "qwen3", "mpnet-classifier"})
    inputs.push_back(checkpoint(name));
  return inputs;
}

}  // namespace

const Target safetensors = {run, seeds};

}  // namespace tercet::fuzz
