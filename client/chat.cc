#include <algorithm>

#include "client/checks.h"
#include "client/model_state.h"
#include "client/prompt.h"
#include "client/reply.h"
#include "core/error.h"
#include "models/tokenizer/chat_template.h"

namespace tercet::sdk {
namespace {

/// Removes the oldest turn of the user with its replies, unless it is the only one. Returns whether it did.
bool drop_oldest(std::vector<Message>& messages) {
  const auto first = std::find_if(messages.begin(), messages.end(),
                                  [](const Message& message) { return message.role != "system"; });
  const auto next =
      std::find_if(first + 1, messages.end(), [](const Message& message) { return message.role == "user"; });
  if (next == messages.end()) return false;
  messages.erase(first, next);
  return true;
}

}  // namespace

struct Chat::State {
  explicit State(std::shared_ptr<const Pipeline> pipeline)
      : model(std::move(pipeline)), layout(model->card().tokenizer_files, model->tokenizer()) {}

  [[nodiscard]] std::vector<std::int32_t> encode(const std::vector<Message>& messages) const {
    std::vector<ChatTurn> turns;
    turns.reserve(messages.size());
    for (const Message& message : messages) turns.push_back({message.role, message.content});
    return layout.encode(turns);
  }

  std::shared_ptr<const Pipeline> model;
  ChatTemplate layout;
};

Chat Model::chat(std::vector<Message> history) const {
  require_task(state_->card(), Task::generate);
  return {std::make_shared<const Chat::State>(state_), std::move(history)};
}

Generation Model::reply(const std::vector<Message>& messages, const GenerateOptions& options) const {
  check_generation(state_->card(), options);
  const Chat::State chat(state_);
  const Prompt prompt = prompt_to_continue(state_->card(), chat.encode(messages), options);
  state_->runner().prepare();
  return run_reply(*state_, prompt, options, chat.layout.stop_ids());
}

Generation Chat::reply(const std::string& text, const GenerateOptions& options) {
  const Pipeline& model = *state_->model;
  check_generation(model.card(), options);
  const int context = model.card().config.max_tokens;
  // A large limit on the reply may claim half of the context, and no more.
  const int room =
      std::min(options.pad_to.value_or(context), context - std::min(options.max_tokens, context / 2));

  std::vector<Message> messages = messages_;
  messages.push_back({"user", text});
  std::vector<std::int32_t> ids = state_->encode(messages);
  while (std::ssize(ids) > room && drop_oldest(messages)) ids = state_->encode(messages);
  const Prompt prompt = prompt_to_continue(model.card(), std::move(ids), options);
  if (const std::size_t dropped = messages_.size() + 1 - messages.size(); dropped > 0) {
    model.reporter().notice(concat("the conversation outgrew the ", room,
                                   " tokens that it may take of a context of ", context, ", so its oldest ",
                                   dropped, " turns are dropped"));
  }

  model.runner().prepare();
  Generation generation = run_reply(model, prompt, options, state_->layout.stop_ids());
  messages.push_back({"assistant", generation.text});
  messages_ = std::move(messages);
  return generation;
}

}  // namespace tercet::sdk
