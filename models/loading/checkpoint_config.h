#pragma once

#include <filesystem>

#include "models/card.h"

namespace tercet {

class Gguf;

/// What a checkpoint says of itself, apart from its tensors.
struct CheckpointConfig {
  ModelCard card;          ///< With no tokenizer, graph or plan.
  int first_position = 0;  ///< The row of the position table that the first token takes.
  int position_rows = 0;
  int type_rows = 0;                   ///< Of the token type table; 0 where there is none.
  bool untied = false;                 ///< A decoder's logits must have a matrix of their own.
  std::optional<int> usual_stop_id{};  ///< Where config.json names none.
};

/// The tensor of a GGUF file that scales its rotation. It belongs to the card, and is no weight.
inline constexpr const char* kRotationDivisors = "rope_freqs.weight";

/// These throw bad_input, by name, for an architecture or a setting that Tercet does not implement.
CheckpointConfig read_folder_config(const std::filesystem::path& folder);
CheckpointConfig read_gguf_config(const Gguf& file);

/// Those of its checks that tell the kind of model, and need no tensor.
void check_gguf_architecture(const Gguf& file);

}  // namespace tercet
