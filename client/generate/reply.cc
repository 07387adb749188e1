#include "client/generate/reply.h"

#include <algorithm>
#include <set>

#include "client/cost.h"
#include "client/generate/stop_strings.h"
#include "core/error.h"
#include "models/tokenizer/text_stream.h"

namespace tercet {
namespace {

using sdk::FinishReason;

class Reply {
 public:
  Reply(const Pipeline& model, const Prompt& prompt, const sdk::GenerateOptions& options,
        std::span<const std::int32_t> more_stop_ids, std::size_t counted)
      : most_tokens_(std::min<std::size_t>(
            prompt.shape.new_tokens, model.card().config.max_tokens - std::max(counted, prompt.ids.size()))),
        stop_ids_(more_stop_ids.begin(), more_stop_ids.end()),
        stream_(model.tokenizer(), prompt.ids),
        stop_strings_(options.stop) {
    if (const auto& decoder = model.card().decoder) {
      stop_ids_.insert(decoder->stop_ids.begin(), decoder->stop_ids.end());
    }
  }

  /// Returns whether the reply goes on.
  bool take(std::int32_t id, const std::function<bool(const sdk::Piece&)>& on_token = {}) {
    sdk::Piece piece;
    if (stop_ids_.contains(id)) {
      end_ = FinishReason::stop;
    } else {
      piece = {.id = id, .text = stop_strings_.add(stream_.add(id))};
      result_.ids.push_back(id);
      if (result_.ids.size() == most_tokens_) end_ = FinishReason::length;
    }
    if (end_) {
      piece.text += stop_strings_.add(stream_.finish());
      piece.text += stop_strings_.finish();
    }
    if (stop_strings_.found()) end_ = FinishReason::stop;

    result_.text += piece.text;
    const bool has_news = piece.id || !piece.text.empty();
    if (has_news && on_token && !on_token(piece) && !end_) end_ = FinishReason::cancelled;
    return !end_;
  }

  sdk::Generation finish() {
    if (!end_) fail(ErrorKind::internal, "a reply broke off after ", result_.ids.size(), " tokens");
    result_.finish_reason = *end_;
    return std::move(result_);
  }

 private:
  std::size_t most_tokens_;
  std::set<std::int32_t> stop_ids_;
  TextStream stream_;
  StopStrings stop_strings_;
  std::optional<FinishReason> end_;
  sdk::Generation result_;
};

std::shared_ptr<const DraftSource> drafts_for(const Pipeline& model, const sdk::GenerateOptions& options) {
  if (options.draft.empty() || !model.runner().has_parties()) return nullptr;
  return model.draft_sources().open(options.draft, model.tokenizer(), model.reporter());
}

}  // namespace

void prepare_replies(const Pipeline& model, const sdk::GenerateOptions& options) {
  drafts_for(model, options);
  model.runner().prepare();
}

sdk::Generation run_reply(const Pipeline& model, Prompt prompt, const sdk::GenerateOptions& options,
                          std::span<const std::int32_t> more_stop_ids, std::size_t counted,
                          std::shared_ptr<HeldCache> cache, TurnSize size) {
  const Stopwatch stopwatch;
  Reply reply(model, prompt, options, more_stop_ids, counted);
  Reply ahead(model, prompt, options, more_stop_ids, counted);
  // The exact engine has no drafts, and gives their bits as it does those of a conversation.
  prompt.shape.is_kept = cache || (!options.draft.empty() && !model.runner().has_parties());
  const ReplyPlan plan = {.padding = options.pad_to ? ReplyPadding::whole : ReplyPadding::bucket,
                          .cache = std::move(cache),
                          .size = std::move(size),
                          .drafts = drafts_for(model, options),
                          .draft_tokens = options.draft_tokens};
  const auto goes_on = [&](std::int32_t id) { return ahead.take(id); };
  const auto sink = [&](std::int32_t id) {
    Cancellable::check();
    return reply.take(id, options.on_token);
  };
  const SequenceCost cost = model.runner().generate(prompt, plan, {goes_on, sink});

  sdk::Generation generation = reply.finish();
  generation.prompt_tokens = prompt.ids.size();
  add_request(generation.cost, cost.total);
  generation.cost.steps = cost.steps;
  generation.cost.seconds = stopwatch.seconds();
  return generation;
}

}  // namespace tercet
