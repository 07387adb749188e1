#include "models/loading/generation_config.h"

#include "models/loading/decoder_config.h"
#include "models/loading/settings.h"

namespace tercet {
namespace {

void refuse_rules(const Settings& file) {
  file.refuse_any({"bad_words_ids", "begin_suppress_tokens", "constraints", "dola_layers",
                   "exponential_decay_length_penalty", "force_words_ids", "forced_bos_token_id",
                   "forced_eos_token_id", "sequence_bias", "stop_strings", "suppress_tokens", "token_healing",
                   "watermarking_config"});
  for (const char* key :
       {"min_new_tokens", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "penalty_alpha"})
    file.require(key, 0);
  for (const char* key : {"num_beams", "guidance_scale", "encoder_repetition_penalty"}) file.require(key, 1);
  // The prompt counts, and has a token at least.
  if (file.get<int>("min_length", 0) > 1) file.require("min_length", 0);
  // With do_sample, the penalty is part of a recipe for sampling, all of which a request replaces.
  if (!file.get<bool>("do_sample", false)) file.require("repetition_penalty", 1);
}

}  // namespace

void read_generation_config(const Settings& config, CheckpointConfig& checkpoint) {
  const Settings own = Settings::if_present(config.path().parent_path() / "generation_config.json");
  refuse_rules(own);
  if (own.root().empty() || own.get<bool>("_from_model_config", false)) refuse_rules(config);
  const Settings& file = own.has("eos_token_id") ? own : config;
  if (!file.root().contains("eos_token_id")) {
    if (checkpoint.usual_stop_id) add_stop_id(checkpoint.card, *checkpoint.usual_stop_id);
    return;
  }
  for (const nlohmann::json& id : file.root().at("eos_token_id")) {  // One id, or a list.
    if (!id.is_number_integer()) file.refuse("its \"eos_token_id\" is not an id or a list of ids");
    add_stop_id(checkpoint.card, id.get<std::int64_t>());
  }
}

}  // namespace tercet
