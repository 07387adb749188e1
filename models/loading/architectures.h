#pragma once

#include "models/loading/checkpoint_config.h"
#include "models/loading/stored_tensors.h"

namespace tercet {

/// These check that `file` has each tensor that the architecture needs, and give every folded weight,
/// deferred.
Weights find_encoder_weights(StoredTensors& file, const CheckpointConfig& checkpoint);
Weights find_decoder_weights(StoredTensors& file, const CheckpointConfig& checkpoint,
                             const DecoderConfig& decoder);

}  // namespace tercet
