#include "client/trios/padded_reply.h"

#include <algorithm>
#include <condition_variable>

#include "client/encode/batching.h"
#include "client/generate/predecessors.h"
#include "client/trios/resume.h"

namespace tercet {
namespace {

/// With drafts they count steps, which each give several tokens, so they begin sooner.
std::vector<int> edges_of(const SequenceShape& shape, const ReplyPlan& plan) {
  std::vector<int> edges;
  if (plan.padding == ReplyPadding::whole) return edges;
  const int scale = plan.drafts ? 4 : 1;
  for (int edge = 0;
       (edge = bucket_for(scale * (edge + 1), scale * shape.new_tokens) / scale) < shape.new_tokens;)
    edges.push_back(edge);
  return edges;
}

/// Between the thread that talks to the parties and the caller's. The first never waits for the second,
/// and acts on the end of the text only at an edge, so nothing that it does elsewhere can show that end.
class PaddedReply final : public Predecessor {
 public:
  PaddedReply(Prompt prompt, ReplyPlan plan, TokenSink goes_on)
      : prompt_(std::move(prompt)),
        plan_(std::move(plan)),
        edges_(edges_of(prompt_.shape, plan_)),
        goes_on_(std::move(goes_on)) {}

  void request(Trios& trios, ServedModel& model) {
    std::exception_ptr failure;
    try {
      const Cancellable cancellable(unstarted_.get_token());
      const auto take = [&](std::span<const std::int32_t> ids, const SequenceCost& cost) {
        trios.note_if_unknown(cost);
        return put(ids, cost);
      };
      CacheTurn turn(plan_.cache, plan_.size);
      if (plan_.drafts) {
        generate_drafted(model, prompt_, *plan_.drafts, plan_.draft_tokens, take, std::move(turn));
      } else {
        SequenceCost cost;
        generate_through_faults(
            model, prompt_, {edges_, &cost},
            [&](std::int32_t id) {
              return take({&id, 1}, cost);
            },
            std::move(turn));
      }
    } catch (...) {
      failure = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    failure_ = failure;
    is_over_ = true;
    changed_.notify_all();
  }

  SequenceCost read(const TokenSink& sink) {
    std::unique_lock lock(mutex_);
    try {
      for (bool goes_on = true; goes_on && await_token(lock);) {
        const std::int32_t id = tokens_[read_].id;
        lock.unlock();
        goes_on = sink(id);
        lock.lock();
        ++read_;
        // After the last step there is no padding, and the parties' last word may still be of cheating.
        if (std::cmp_equal(tokens_[read_ - 1].cost.steps, prompt_.shape.new_tokens)) goes_on = true;
      }
    } catch (...) {
      if (!lock) lock.lock();
      has_ended_ = true;
      const bool has_begun = !tokens_.empty();
      lock.unlock();
      if (!has_begun) unstarted_.request_stop();
      throw;
    }
    has_ended_ = true;
    return tokens_[read_ - 1].cost;
  }

  [[nodiscard]] bool has_ended() const override {
    const std::lock_guard lock(mutex_);
    return has_ended_ || callers_.stop_requested();
  }

  [[nodiscard]] bool is_over() const override {
    const std::lock_guard lock(mutex_);
    return is_over_;
  }

  Padding await() override {
    std::unique_lock lock(mutex_);
    if (!changed_.wait(lock, Cancellable::token(), [&] { return is_over_; })) throw Cancelled();
    if (read_ == 0) return {};
    const Traffic& text = tokens_[read_ - 1].cost.total;
    const Traffic& all = latest_.total;
    Padding padding = {all, failure_, /*is_known=*/all.bytes > 0,
                       latest_.steps - tokens_[read_ - 1].cost.steps};
    // A resumed request counts from zero again.
    if (all.rounds >= text.rounds && all.bytes >= text.bytes && all.online_bytes >= text.online_bytes)
      padding.traffic = {all.bytes - text.bytes, all.online_bytes - text.online_bytes,
                         all.rounds - text.rounds};
    return padding;
  }

 private:
  struct Token {
    std::int32_t id;
    SequenceCost cost;
  };

  /// Takes what one step has added to the reply, and returns whether there is to be another.
  bool put(std::span<const std::int32_t> ids, const SequenceCost& cost) {
    const std::lock_guard lock(mutex_);
    latest_ = {.total = cost.total, .steps = latest_.steps + 1};
    for (const std::int32_t id : ids) {
      try {
        wants_more_ = wants_more_ && !has_ended_ && !callers_.stop_requested() && goes_on_(id);
      } catch (...) {
        wants_more_ = false;  // The sink fails at the same token, and the parties must not see where.
      }
      tokens_.push_back({id, latest_});
    }
    changed_.notify_all();
    return wants_more_ || !std::ranges::binary_search(edges_, static_cast<int>(latest_.steps));
  }

  /// Returns false if there are no more, and throws a failure that comes before the end of the text.
  bool await_token(std::unique_lock<std::mutex>& lock) {
    if (!changed_.wait(lock, callers_, [&] { return read_ < tokens_.size() || is_over_; })) throw Cancelled();
    if (read_ < tokens_.size()) return true;
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return false;
  }

  const Prompt prompt_;
  const ReplyPlan plan_;
  const std::vector<int> edges_;
  const TokenSink goes_on_;
  const std::stop_token callers_ = Cancellable::token();
  std::stop_source unstarted_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Token> tokens_;
  SequenceCost latest_;  ///< Its steps count from the start of the reply.
  std::size_t read_ = 0;
  bool wants_more_ = true;
  bool has_ended_ = false;  ///< The text, for the caller.
  bool is_over_ = false;    ///< The request.
  std::exception_ptr failure_;
};

}  // namespace

SequenceCost generate_padded(Trios& trios, std::shared_ptr<ServedModel> model, const Prompt& prompt,
                             const ReplyPlan& plan, const ReplyReader& reader) {
  await_predecessors();
  Cancellable::check();
  const auto reply = std::make_shared<PaddedReply>(prompt, plan, reader.goes_on);
  trios.run_apart([&trios, reply, model = std::move(model)] { reply->request(trios, *model); });
  Predecessors::of_this_thread()->add(reply);
  return reply->read(reader.sink);
}

}  // namespace tercet
