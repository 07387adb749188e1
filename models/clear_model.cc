#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "models/clear_exact.h"
#include "models/decoder.h"
#include "models/encoder.h"
#include "models/model.h"
#include "protocols/clear/clear_engine.h"
#include "protocols/clear/sampler.h"

namespace tercet {
namespace {

/// The most tokens in one step of a decoder, which bounds the memory of its scores and logits.
constexpr std::size_t kChunkTokens = 96;

/// One sequence on its way through a decoder.
template <class Number>
class ClearSequence {
 public:
  ClearSequence(const ModelCard& card, ClearWeights<Number>& weights) : card_(card), engine_(weights) {}

  void generate(const Prompt& prompt, const TokenSink& sink) {
    std::span<const std::int32_t> next = prompt.ids;
    for (; next.size() > kChunkTokens; next = next.subspan(kChunkTokens)) step(next.first(kChunkTokens), 0);
    std::int32_t chosen = 0;
    for (const std::uint32_t draw : prompt.draws) {
      chosen = choose_token(step(next, 1), prompt.shape.sampling, draw);
      if (!sink(chosen) || std::cmp_equal(slots_, card_.config.max_tokens)) return;
      next = {&chosen, 1};
    }
  }

  void score(const Prompt& prompt, const LogitSink& sink) {
    while (slots_ < prompt.ids.size()) {
      const std::size_t count = std::min(kChunkTokens, prompt.ids.size() - slots_);
      if (!sink(step(std::span(prompt.ids).subspan(slots_, count), count, true))) return;
    }
  }

 private:
  /// The logits that follow the last `wanted` of `ids`.
  std::vector<float> step(std::span<const std::int32_t> ids, std::size_t wanted, bool finished = false) {
    const Stretch stretch = {&cache_, slots_, ids.size()};
    std::vector<std::int32_t> positions(ids.size());
    std::iota(positions.begin(), positions.end(), static_cast<std::int32_t>(slots_));
    std::vector<std::size_t> tokens(wanted);
    std::iota(tokens.begin(), tokens.end(), ids.size() - wanted);
    slots_ += ids.size();
    const DecoderInputs inputs = {engine_.input(ids), engine_.input(positions), {&stretch, 1}, tokens};
    const std::optional<Value> logits =
        card_.decoder ? decode(engine_, card_.config, *card_.decoder, inputs) : std::nullopt;
    if (!logits) return {};
    return engine_.output(finished ? finish_logits(engine_, *logits) : *logits);
  }

  const ModelCard& card_;
  CleartextEngine<Number> engine_;
  ClearCache<Number> cache_;
  std::size_t slots_ = 0;
};

}  // namespace

struct ClearModel::State {
  State(std::shared_ptr<const Model> given, ClearEngine chosen) : model(std::move(given)), engine(chosen) {
    if (engine == ClearEngine::exact) exact.emplace(*model);
  }

  /// Calls `use` with the weights in the engine's kind of number.
  template <class Use>
  auto with_weights(const Use& use) {
    return engine == ClearEngine::fixed ? use(fixed) : use(floating);
  }

  std::shared_ptr<const Model> model;
  ClearEngine engine;
  std::optional<ClearExactModel> exact;
  ThreadPool threads;
  ClearWeights<float> floating{model->weights, {model->card.plan, threads}};
  ClearWeights<std::int64_t> fixed{model->weights, {model->card.plan, threads}};
};

ClearModel::ClearModel(std::shared_ptr<const Model> model, ClearEngine engine)
    : state_(std::make_unique<State>(std::move(model), engine)) {}

ClearModel::~ClearModel() = default;

std::vector<float> ClearModel::run(Task task, const TokenBatch& batch) const {
  const ModelCard& card = state_->model->card;
  check_batch(card, task, batch);
  if (state_->exact) return state_->exact->run(task, batch);
  return state_->with_weights([&](auto& weights) {
    CleartextEngine engine(weights);
    return engine.output(forward(engine, card.config, task, engine.input(batch)));
  });
}

void ClearModel::generate(const Prompt& prompt, const TokenSink& sink) const {
  const ModelCard& card = state_->model->card;
  check_prompt(card, prompt);
  ensure(prompt.shape.task == Task::generate, "generate() was given a text to score");
  if (state_->exact) return state_->exact->generate(prompt, sink);
  state_->with_weights([&](auto& weights) { ClearSequence(card, weights).generate(prompt, sink); });
}

void ClearModel::score(const Prompt& prompt, const LogitSink& sink) const {
  const ModelCard& card = state_->model->card;
  check_prompt(card, prompt);
  ensure(prompt.shape.task == Task::score, "score() was given a prompt to continue");
  if (state_->exact) return state_->exact->score(prompt, sink);
  state_->with_weights([&](auto& weights) { ClearSequence(card, weights).score(prompt, sink); });
}

}  // namespace tercet
