#include <algorithm>
#include <utility>

#include "client/checks.h"
#include "client/generate/prompt.h"
#include "client/generate/reply.h"
#include "client/model_state.h"
#include "core/error.h"
#include "models/tokenizer/chat_template.h"
#include "tercet/privacy.h"

namespace tercet::sdk {
namespace {

/// Answers conversations with one set of options.
class Answerer {
 public:
  Answerer(const Pipeline& model, GenerateOptions options)
      : model_(model),
        options_(std::move(options)),
        layout_(model.card().tokenizer_files, model.tokenizer(), !options_.tools.empty()) {
    for (std::string& marker : layout_.stop_strings()) options_.stop.push_back(std::move(marker));
  }

  [[nodiscard]] bool fits(const std::vector<Message>& messages, int room) const {
    return std::cmp_less_equal(layout_.count(conversation(messages)), room);
  }

  /// `on_start` is called once the conversation has been accepted.
  Generation answer(const std::vector<Message>& messages, const std::function<void()>& on_start = {}) const {
    ChatPrompt laid_out = layout_.lay_out(conversation(messages));
    const Prompt prompt =
        prompt_to_continue(model_.card(), std::move(laid_out.ids), options_, laid_out.counted);
    if (on_start) on_start();
    prepare_replies(model_, options_);
    // A turn's own bucket would show what `pad_to` hides. Callers with no key may be different people.
    if (!options_.cache || options_.cache_key.empty() || options_.pad_to)
      return run_reply(model_, prompt, options_, layout_.stop_ids(), laid_out.counted);
    TurnSize size = {std::move(laid_out.outline), laid_out.counted, count_but_for_reply(messages)};
    return run_reply(model_, prompt, options_, layout_.stop_ids(), laid_out.counted,
                     model_.conversations().go_on(options_.cache_key, messages), std::move(size));
  }

 private:
  [[nodiscard]] std::size_t count_but_for_reply(std::vector<Message> messages) const {
    const auto reply = std::ranges::find(messages.rbegin(), messages.rend(), "assistant", &Message::role);
    if (reply != messages.rend()) reply->content = "x";
    return layout_.count(conversation(messages));
  }

  [[nodiscard]] Conversation conversation(const std::vector<Message>& messages) const {
    std::vector<ChatTurn> turns;
    turns.reserve(messages.size());
    for (const Message& message : messages) turns.push_back({message.role, message.content});
    return Conversation(turns, options_.tools, options_.enable_thinking);
  }

  const Pipeline& model_;
  GenerateOptions options_;
  ChatTemplate layout_;
};

/// The leading system messages, and as many of the newest exchanges as fit, but at least one. An exchange is
/// a message of the user with its replies. The search starts from the newest, so its time follows what is
/// kept.
std::vector<Message> newest_that_fit(const std::vector<Message>& messages, const Answerer& answerer,
                                     int room) {
  const auto first =
      std::ranges::find_if(messages, [](const Message& message) { return message.role != "system"; });
  std::vector<std::vector<Message>::const_iterator> starts = {first};
  for (auto message = first + 1; message != messages.end(); ++message) {
    if (message->role == "user") starts.push_back(message);
  }
  const auto newest = [&](std::size_t exchanges) {
    std::vector<Message> kept(messages.begin(), first);
    kept.insert(kept.end(), starts[starts.size() - exchanges], messages.end());
    return kept;
  };
  std::size_t kept = 1;
  std::size_t too_many = starts.size() + 1;
  while (kept + 1 < too_many) {
    const std::size_t tried =
        too_many > starts.size() ? std::min(2 * kept, starts.size()) : (kept + too_many) / 2;
    (answerer.fits(newest(tried), room) ? kept : too_many) = tried;
  }
  return newest(kept);
}

}  // namespace

struct Chat::State {
  std::shared_ptr<const Pipeline> model;
  std::string cache_key = random_id();  ///< So that no other conversation goes on from its cache.
};

Chat Model::chat(std::vector<Message> history) const {
  require_task(state_->card(), Task::generate);
  (void)Answerer(*state_, {});  // A model that cannot chat is refused before the first turn.
  return {std::make_shared<const Chat::State>(Chat::State{state_}), std::move(history)};
}

Generation Model::reply(const std::vector<Message>& messages, const GenerateOptions& options) const {
  check_generation(state_->card(), options);
  return Answerer(*state_, options).answer(messages);
}

Generation Chat::reply(const std::string& text, const GenerateOptions& options) {
  const Pipeline& model = *state_->model;
  check_generation(model.card(), options);
  const int context = model.card().config.max_tokens;
  // A large limit on the reply may claim half of the context, and no more.
  const int room =
      std::min(options.pad_to.value_or(context), context - std::min(options.max_tokens, context / 2));

  GenerateOptions own = options;
  own.cache_key = state_->cache_key + options.cache_key;
  const Answerer answerer(model, std::move(own));
  std::vector<Message> messages = messages_;
  messages.push_back({"user", text});
  messages = newest_that_fit(messages, answerer, room);
  Generation generation = answerer.answer(messages, [&] {
    if (const std::size_t dropped = messages_.size() + 1 - messages.size(); dropped > 0) {
      model.reporter().notice(concat("the conversation outgrew the ", room,
                                     " tokens that it may take of a context of ", context, ", so its oldest ",
                                     dropped, " turns are dropped"));
    }
  });
  messages.push_back({"assistant", generation.text});
  messages_ = std::move(messages);
  return generation;
}

}  // namespace tercet::sdk
