#pragma once

#include "models/blocks/network.h"
#include "models/loading/checkpoint_config.h"
#include "models/loading/stored_tensors.h"

namespace tercet {

class GgufHeader;
class Settings;

/// An architecture. Each file NAME.cc of models/families defines `ModelFamily NAME_family()`, and the build
/// lists them.
struct ModelFamily {
  std::string name;  ///< Its model_type, and its general.architecture in GGUF.
  bool decodes = false;
  std::string tensor_prefix;    ///< That transformers may give the names of tensors.
  std::string tokenizer_class;  ///< Where the checkpoint names none.

  /// These read its own settings, and refuse by name those that it does not apply. An absent one takes the
  /// default of transformers, or of llama.cpp. A family may have no GGUF form.
  void (*read_config)(const Settings& file, CheckpointConfig& checkpoint) = nullptr;
  void (*read_gguf)(const GgufHeader& header, CheckpointConfig& checkpoint) = nullptr;

  /// Finds each tensor in `file`, without reading it.
  void (*build)(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) = nullptr;
};

/// Null for an architecture that Tercet does not know.
const ModelFamily* find_family(std::string_view name);

/// For a message.
std::string family_names(bool in_gguf = false);

}  // namespace tercet
