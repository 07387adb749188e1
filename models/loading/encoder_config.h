#pragma once

#include "models/loading/checkpoint_config.h"

namespace tercet {

class Settings;

/// What every encoder has, once its family has read its sizes. `file` is the config.json of the model in
/// `folder`.
void read_encoder_config(const std::filesystem::path& folder, const Settings& file,
                         CheckpointConfig& checkpoint);

}  // namespace tercet
