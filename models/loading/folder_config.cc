// Reads the JSON files of a Hugging Face folder.

#include "models/checkpoint/checkpoint_files.h"
#include "models/checkpoint/sentence_modules.h"
#include "models/loading/checkpoint_config.h"
#include "models/loading/decoder_config.h"
#include "models/loading/encoder_config.h"
#include "models/loading/family.h"
#include "models/loading/settings.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// Whatever would make transformers load other weights or run other code, for any architecture.
void refuse_substitutes(const Settings& file, const std::string& architecture) {
  if (file.root().contains("auto_map")) {
    file.refuse("it names its own Python code (auto_map), so it may not compute what \"", architecture,
                "\" does");
  }
  if (file.has("quantization_config")) {
    file.refuse(
        "quantised safetensors (quantization_config) are not supported. Use the original checkpoint, "
        "or a GGUF file.");
  }
  file.refuse_any({"add_cross_attention", "configuration_files", "custom_pipelines", "per_layer_config",
                   "pruned_heads", "transformers_weights"});
}

}  // namespace

CheckpointConfig read_folder_config(const fs::path& folder) {
  const fs::path own = transformer_folder(folder);
  if (has_file(own, adapter_file)) refuse_adapter(own);
  const Settings file(own / "config.json");
  CheckpointConfig checkpoint;
  ModelCard& card = checkpoint.card;
  card.architecture = file.get<std::string>("model_type");
  const ModelFamily* family = find_family(card.architecture);
  if (family == nullptr)
    file.refuse("the architecture \"", card.architecture, "\" is not supported (supported: ", family_names(),
                ")");
  refuse_substitutes(file, card.architecture);
  file.require("is_causal", family->decodes);
  family->read_config(file, checkpoint);
  if (family->decodes) {
    read_decoder_config(file, checkpoint);
  } else {
    read_encoder_config(folder, file, checkpoint);
  }
  try {
    check_config(card.config, card.decoder);
  } catch (const Error& error) {
    file.refuse(error.what());
  }
  return checkpoint;
}

}  // namespace tercet
