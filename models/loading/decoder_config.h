#pragma once

// Reading a decoder's settings: from config.json, and the steps that GGUF has in common with that.

#include <cstdint>
#include <string_view>

#include "models/loading/checkpoint_config.h"

namespace tercet {

class Settings;

bool is_decoder_architecture(std::string_view architecture);

/// A decoder's part of read_folder_config().
void read_decoder_config(const Settings& file, CheckpointConfig& checkpoint);

/// Gives the card a decoder's tasks and context, and what its architecture and heads imply. The card must
/// have its other sizes already.
DecoderConfig& begin_decoder(CheckpointConfig& checkpoint, int positions);

/// With no scaling.
Rotation plain_rotation(Rotation::Pairs pairs, int head_width, double base);

/// Passes over an id that is there already, or that the model can never choose.
void add_stop_id(DecoderConfig& decoder, const ModelConfig& config, std::int64_t id);

}  // namespace tercet
