#include "fuzz/cards.h"

#include "core/files.h"
#include "fuzz/files.h"
#include "models/graph/usual_graph.h"
#include "models/tensors.h"

namespace tercet::fuzz {
namespace {

ModelCard shrunk(const char* stored_plan) {
  ModelCard card = card_from_json(read_file(sample("stored") / stored_plan));
  ModelConfig& config = card.config;
  config.vocabulary = config.max_tokens = 8;
  config.width = config.hidden_width = 4;
  config.heads = 2;
  config.layers = 1;
  for (auto* formats : {&card.plan.weights, &card.plan.tensors})
    std::erase_if(*formats, [](const auto& entry) { return entry.first.starts_with(layer_name(1)); });
  card.graph = usual_graph(card);
  return card;
}

}  // namespace

ModelCard small_encoder() {
  return shrunk("version-1-plan.json");
}

ModelCard small_decoder() {
  ModelCard card = shrunk("version-2-plan.json");
  DecoderConfig& decoder = *card.decoder;
  decoder.key_heads = 1;
  decoder.head_width = 2;
  decoder.rotation->frequencies = {1};
  decoder.stop_ids = {7};
  card.graph = usual_graph(card);
  return card;
}

}  // namespace tercet::fuzz
