#include "client/trios/drafted_reply.h"

#include <algorithm>
#include <utility>

#include "client/trios/resume.h"

namespace tercet {
namespace {

/// check_sequence() allows a request no more. A reply that needs more goes on in another.
constexpr int kMostSteps = 256;

/// Less than the parties wait for.
constexpr std::chrono::microseconds kLongestAllowance = std::chrono::milliseconds(2500);

/// A longer draft sends more in each step, to save steps.
int draft_for(LinkKind link) {
  return link == LinkKind::lan ? 4 : 7;
}

class DraftedReply {
 public:
  DraftedReply(const ModelCard& card, const Prompt& prompt, const DraftSource& source, int draft,
               const DraftedSink& sink)
      : card_(card),
        prompt_(prompt),
        source_(source),
        draft_(draft),
        sink_(sink),
        most_text_(
            std::min<std::size_t>(prompt.ids.size() + prompt.shape.new_tokens, card.config.max_tokens)),
        text_(prompt.ids),
        schedule_(source.start(), prompt) {}

  [[nodiscard]] bool is_over() const { return is_over_; }

  void request(Attempt& attempt, const RemoteModel& model, CacheTurn& turn) {
    const std::size_t before = text_.size();
    SequenceCost cost;
    turn.send(attempt.trio, card_, rest(), [&](const Prompt& sent, std::string* session) {
      proposed_.clear();
      const auto take = [&](std::span<const std::int32_t> tokens) {
        turn.forget();
        attempt.progressed = TrioHealth::Clock::now();
        return answer(tokens, cost, sent.shape);
      };
      attempt.cluster.generate_in_steps(model, sent, take, {.so_far = &cost, .session = session});
      return CacheTurn::Generated{cost.steps, std::span(text_).subspan(before)};
    });
    earlier_ = so_far(cost).total;
  }

 private:
  /// The most tokens that the steps so far can have given.
  [[nodiscard]] int most_given() const { return std::min(steps_ * (draft_ + 1), prompt_.shape.new_tokens); }

  /// The request that goes on from the text so far. Its shape does not follow from how many tokens that has.
  [[nodiscard]] Prompt rest() const {
    Prompt rest = {prompt_.shape, text_};
    SequenceShape& shape = rest.shape;
    shape.draft = draft_;
    shape.prompt_tokens = std::min(shape.prompt_tokens + most_given(), card_.config.max_tokens);
    const int room = static_cast<int>(most_slots(card_)) - shape.prompt_tokens;
    shape.new_tokens = std::min({shape.new_tokens - steps_, kMostSteps, 1 + room / (draft_ + 1)});
    rest.draws = next_draws(shape.new_tokens);
    return rest;
  }

  /// A token has the draw of its place in the reply, whichever step chooses it.
  [[nodiscard]] std::vector<std::uint32_t> next_draws(std::size_t count) const {
    const auto left = std::span(prompt_.draws).subspan(text_.size() - prompt_.ids.size());
    std::vector<std::uint32_t> draws(count);
    std::ranges::copy(left.first(std::min(count, left.size())), draws.begin());
    return draws;
  }

  [[nodiscard]] SequenceCost so_far(const SequenceCost& cost) const {
    const Traffic& own = cost.total;
    if (own.bytes == 0) return cost;  // The parties withhold it.
    return {
        {earlier_.bytes + own.bytes, earlier_.online_bytes + own.online_bytes, earlier_.rounds + own.rounds}};
  }

  /// It does the same, and takes as long, whatever was accepted and wherever the text has ended.
  std::optional<DraftStep> answer(std::span<const std::int32_t> tokens, const SequenceCost& cost,
                                  const SequenceShape& shape) {
    const int slots = std::min(shape.slots_after(static_cast<int>(cost.steps)), card_.config.max_tokens);
    const auto due =
        DraftSchedule::Clock::now() + std::min(kLongestAllowance, source_.allowance(draft_, slots));
    const auto accepted =
        static_cast<std::size_t>(std::ranges::mismatch(proposed_, tokens).in1 - proposed_.begin());
    const std::span<const std::int32_t> added =
        tokens.first(std::min(accepted + 1, most_text_ - text_.size()));
    text_.insert(text_.end(), added.begin(), added.end());
    is_over_ = !sink_(added, so_far(cost));
    is_over_ |= ++steps_ == prompt_.shape.new_tokens;
    if (is_over_) {
      std::this_thread::sleep_until(due);
      return std::nullopt;
    }

    DraftStep step = {{text_.back()}, next_draws(draft_ + 1), text_.size() - 1};
    proposed_ = schedule_.draft(text_, next_draws(draft_), due);
    proposed_.resize(draft_, text_.back());
    for (std::int32_t& id : proposed_) id = std::min(id, card_.config.vocabulary - 1);
    step.ids.insert(step.ids.end(), proposed_.begin(), proposed_.end());
    return step;
  }

  const ModelCard& card_;
  const Prompt& prompt_;
  const DraftSource& source_;
  const int draft_;
  const DraftedSink& sink_;
  const std::size_t most_text_;
  std::vector<std::int32_t> text_;      ///< The prompt, and the tokens that were accepted.
  std::vector<std::int32_t> proposed_;  ///< For the step that is running.
  int steps_ = 0;
  bool is_over_ = false;
  Traffic earlier_;  ///< Of the requests that have ended.
  DraftSchedule schedule_;
};

}  // namespace

void generate_drafted(ServedModel& model, const Prompt& prompt, const DraftSource& source,
                      std::optional<int> tokens, const DraftedSink& sink, CacheTurn turn) {
  DraftedReply reply(model.card(), prompt, source, tokens.value_or(draft_for(model.link())), sink);
  while (!reply.is_over()) {
    request_until_done(
        model, [&](Attempt& attempt, const RemoteModel& held) { reply.request(attempt, held, turn); },
        turn.trio());
  }
}

}  // namespace tercet
