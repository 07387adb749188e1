#pragma once

// What all families of decoders have in common, in a folder and in GGUF.

#include <cstdint>

#include "models/loading/checkpoint_config.h"
#include "models/loading/stored_tensors.h"

namespace tercet {

class GgufHeader;
class Settings;

/// What every decoder has, once its family has read its sizes.
void read_decoder_config(const Settings& file, CheckpointConfig& checkpoint);

/// Gives the card a decoder's tasks and context, and what its heads imply. It must have its other sizes
/// already.
DecoderConfig& begin_decoder(CheckpointConfig& checkpoint, int positions);
DecoderConfig& begin_decoder(CheckpointConfig& checkpoint, const GgufHeader& header);

/// These refuse a sliding window shorter than the context: where use_sliding_window gives some layers one,
/// and in a family that has none, since transformers' cache still forgets what lies outside it.
void refuse_layer_windows(const Settings& file, const ModelConfig& config);
void refuse_cache_window(const Settings& file, const ModelConfig& config);

/// Passes over an id that is there already, or that the model can never choose.
void add_stop_id(ModelCard& card, std::int64_t id);

struct TokenMatrices {
  WeightSource words;
  Affine logits;
};

/// If the two are tied, a folder may keep either.
TokenMatrices find_token_matrices(StoredTensors& file, const CheckpointConfig& checkpoint,
                                  const std::string& words_in_folder);

}  // namespace tercet
