#include "models/checkpoint/sentence_modules.h"
#include "models/gguf/gguf.h"
#include "models/loading/family.h"
#include "models/model.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {
namespace {

Model find_weights(const CheckpointConfig& checkpoint, StoredTensors& file) {
  Network net(checkpoint.card);
  find_family(checkpoint.card.architecture)->build(net, file, checkpoint);
  Model model = {checkpoint.card, net.weights()};
  model.card.graph = net.graph();
  check_graph(model.card);
  return model;
}

Model open_gguf(const std::filesystem::path& path) {
  const auto gguf = std::make_shared<const Gguf>(path);
  StoredTensors file(gguf);
  Model model = find_weights(read_gguf_config(*gguf), file);
  file.refuse_unused();
  return model;
}

Model open_folder(const std::filesystem::path& folder) {
  const CheckpointConfig checkpoint = read_folder_config(folder);
  StoredTensors file(transformer_folder(folder), find_family(checkpoint.card.architecture)->tensor_prefix);
  return find_weights(checkpoint, file);
}

Model open_model(const std::filesystem::path& checkpoint) {
  Model model = is_gguf(checkpoint) ? open_gguf(checkpoint) : open_folder(checkpoint);
  model.card.tokenizer_files = read_tokenizer_files(checkpoint);
  return model;
}

}  // namespace

void check_supported(const std::filesystem::path& checkpoint) {
  if (is_gguf(checkpoint)) {
    read_gguf_config(Gguf(checkpoint));
  } else {
    read_folder_config(checkpoint);
  }
}

ModelCard read_card(const std::filesystem::path& checkpoint) {
  return open_model(checkpoint).card;
}

Model load_model(const std::filesystem::path& checkpoint) {
  Model model = open_model(checkpoint);
  if (!model.card.decoder) model.weights.hold_all();
  return model;
}

}  // namespace tercet
