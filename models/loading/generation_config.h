#pragma once

#include "models/loading/checkpoint_config.h"

namespace tercet {

class Settings;

/// Reads a decoder's stop tokens from generation_config.json, or else from `config`, its config.json. Refuses
/// by name any rule there for choosing tokens that a request's options do not replace.
void read_generation_config(const Settings& config, CheckpointConfig& checkpoint);

}  // namespace tercet
