#include "models/tensors.h"

#include "models/decoder.h"
#include "models/encoder.h"

namespace tercet {

std::vector<TensorInfo> list_tensors(const ModelCard& card) {
  return card.decoder ? list_decoder_tensors(card.config, *card.decoder) : list_encoder_tensors(card);
}

std::string layer_name(int layer) {
  return "layer." + std::to_string(layer);
}

}  // namespace tercet
