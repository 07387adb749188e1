#pragma once

#include <filesystem>

#include "models/card.h"

namespace tercet {

/// What a Hugging Face folder's JSON files say.
struct CheckpointConfig {
  ModelCard card;          ///< With no tokenizer and no plan.
  int first_position = 0;  ///< The row of the position table that the first token takes.
  int position_rows = 0;
  int type_rows = 0;  ///< Of the token type table; 0 where there is none.
};

/// Throws bad_input, by name, for an architecture or a setting that Tercet does not implement.
CheckpointConfig read_checkpoint_config(const std::filesystem::path& folder);

}  // namespace tercet
