#include "models/card.h"

#include <algorithm>

#include "core/error.h"
#include "core/text.h"
#include "models/card_fields.h"

namespace tercet {
namespace {

void check_size(const char* what, int value, int least, int most) {
  if (value >= least && value <= most) return;
  fail(ErrorKind::bad_input, "the model's ", what, " is ", value, ", and must be from ", least, " to ", most);
}

void check_decoder(const ModelConfig& config, const DecoderConfig& decoder) {
  check_size("context", config.max_tokens, 1, kMaxContext);
  check_size("number of token types", config.token_types, 0, 0);
  check_size("number of key heads", decoder.key_heads, 1, config.heads);
  check_size("head width", decoder.head_width, 1, kMaxHeadWidth);
  check_size("width of all heads", config.heads * decoder.head_width, 1, 1 << 15);
  if (config.heads % decoder.key_heads != 0) {
    fail(ErrorKind::bad_input, config.heads, " heads cannot be split among ", decoder.key_heads,
         " key heads");
  }
  for (const std::int32_t id : decoder.stop_ids) check_size("stop id", id, 0, config.vocabulary - 1);
  if (!decoder.rotation) return;
  const std::vector<double>& frequencies = decoder.rotation->frequencies;
  if (2 * std::ssize(frequencies) != decoder.head_width) {
    fail(ErrorKind::bad_input, "heads of width ", decoder.head_width, " cannot be rotated as ",
         frequencies.size(), " pairs");
  }
  if (!std::all_of(frequencies.begin(), frequencies.end(),
                   [](double each) { return each >= 0 && each <= 4; })) {
    fail(ErrorKind::bad_input, "the model's RoPE base and scaling must give frequencies from 0 to 4");
  }
}

}  // namespace

std::string_view task_name(Task task) {
  return card_fields::name_of(card_fields::kTasks, task);
}

Task parse_task(std::string_view name) {
  return card_fields::parse<Task>(card_fields::kTasks, name, "task");
}

bool ModelCard::offers(Task task) const {
  return std::find(tasks.begin(), tasks.end(), task) != tasks.end();
}

void ModelCard::require(Task task) const {
  if (offers(task)) return;
  fail(ErrorKind::bad_input, "this model cannot ", task_name(task),
       " (it offers: ", comma_list(tasks, task_name),
       "). Its checkpoint has no head for that, or its owner did not offer it with option `tasks`.");
}

std::size_t ModelCard::outputs_per_record(Task task, int tokens) const {
  if (task == Task::embed) return config.embedding_width();
  return labels.size() * (task == Task::tag ? tokens : 1);
}

const DecoderConfig& decoder_of(const ModelCard& card) {
  if (!card.decoder) fail(ErrorKind::bad_input, "this model is an encoder, and cannot generate");
  return *card.decoder;
}

void check_config(const ModelConfig& config, const std::optional<DecoderConfig>& decoder) {
  check_size("vocabulary size", config.vocabulary, 2, 1 << 20);
  check_size("number of token types", config.token_types, 0, 1 << 10);
  check_size("longest input", config.max_tokens, 1, 1 << 16);
  check_size("width", config.width, 1, 1 << 15);
  check_size("kept width", config.kept_width, 0, config.width - 1);
  check_size("number of layers", config.layers, 1, 1 << 10);
  check_size("number of heads", config.heads, 1, 1 << 10);
  check_size("hidden width", config.hidden_width, 1, 1 << 17);
  if (decoder) check_decoder(config, *decoder);
  if (!decoder && config.width % config.heads != 0) {
    fail(ErrorKind::bad_input, "a width of ", config.width, " cannot be split among ", config.heads,
         " heads");
  }
  if (!(config.norm_epsilon >= 0 && config.norm_epsilon <= 1)) {
    fail(ErrorKind::bad_input, "the model's norm epsilon must be from 0 to 1");
  }
}

}  // namespace tercet
