#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "models/graph/forward.h"
#include "protocols/clear/clear_engine.h"
#include "protocols/clear/sampler.h"
#include "runtime/encode/clear_exact.h"
#include "runtime/encode/clear_model.h"
#include "runtime/encode/float_model.h"

namespace tercet {
namespace {

/// One sequence on its way through a decoder.
class ClearSequence {
 public:
  ClearSequence(const ModelCard& card, ReferenceEngine& engine, std::size_t step_tokens)
      : card_(card), engine_(engine), step_tokens_(step_tokens) {}

  void generate(const Prompt& prompt, const TokenSink& sink) {
    std::span<const std::int32_t> next = prompt.ids;
    for (; next.size() > step_tokens_; next = next.subspan(step_tokens_)) step(next.first(step_tokens_), 0);
    std::int32_t chosen = 0;
    for (const std::uint32_t draw : prompt.draws) {
      chosen = choose_token(step(next, 1), prompt.shape.sampling, draw);
      if (!sink(chosen) || std::cmp_equal(slots_, card_.config.max_tokens)) return;
      next = {&chosen, 1};
    }
  }

  void score(const Prompt& prompt, const LogitSink& sink) {
    while (slots_ < prompt.ids.size()) {
      const std::size_t count = std::min(step_tokens_, prompt.ids.size() - slots_);
      if (!sink(step(std::span(prompt.ids).subspan(slots_, count), count, true))) return;
    }
  }

 private:
  /// The logits that follow the last `wanted` of `ids`.
  std::vector<float> step(std::span<const std::int32_t> ids, std::size_t wanted, bool finished = false) {
    const Stretch stretch = {cache_.get(), slots_, ids.size()};
    std::vector<std::int32_t> positions(ids.size());
    std::iota(positions.begin(), positions.end(), static_cast<std::int32_t>(slots_));
    std::vector<std::size_t> tokens(wanted);
    std::iota(tokens.begin(), tokens.end(), ids.size() - wanted);
    slots_ += ids.size();
    const DecoderInputs inputs = {engine_.input(ids), engine_.input(positions), {&stretch, 1}, tokens};
    const std::optional<Value> logits = decode(engine_, card_, inputs);
    if (!logits) return {};
    return engine_.output(finished ? finish_logits(engine_, *logits) : *logits);
  }

  const ModelCard& card_;
  ReferenceEngine& engine_;
  std::size_t step_tokens_;
  std::unique_ptr<SequenceCache> cache_ = engine_.new_cache();
  std::size_t slots_ = 0;
};

struct FixedModel {
  explicit FixedModel(const Model& model) : weights(model.weights, {model.card.plan, threads}) {}

  ThreadPool threads;
  ClearWeights<std::int64_t> weights;
  CleartextEngine<std::int64_t> engine{weights};
};

}  // namespace

/// It has one of the three engines.
struct ClearModel::State {
  State(std::shared_ptr<const Model> given, ClearEngine chosen, DeviceChoice device)
      : model(std::move(given)) {
    if (chosen == ClearEngine::floating) floating.emplace(*model, device);
    if (chosen == ClearEngine::fixed) fixed.emplace(*model);
    if (chosen == ClearEngine::exact) exact.emplace(*model);
  }

  ReferenceEngine& engine() { return floating ? floating->engine() : fixed->engine; }
  ClearSequence sequence() {
    return {model->card, engine(), floating ? floating->step_tokens() : kCpuStepTokens};
  }

  std::shared_ptr<const Model> model;
  std::optional<FloatModel> floating;
  std::optional<FixedModel> fixed;
  std::optional<ClearExactModel> exact;
};

ClearModel::ClearModel(std::shared_ptr<const Model> model, ClearEngine engine, DeviceChoice device)
    : state_(std::make_unique<State>(std::move(model), engine, device)) {}

ClearModel::~ClearModel() = default;

std::string ClearModel::device() const {
  return state_->floating ? state_->floating->device() : "cpu";
}

std::string ClearModel::notice() const {
  return state_->floating ? state_->floating->notice() : "";
}

std::vector<float> ClearModel::run(Task task, const TokenBatch& batch) const {
  const ModelCard& card = state_->model->card;
  check_batch(card, task, batch);
  if (state_->exact) return state_->exact->run(task, batch);
  ReferenceEngine& engine = state_->engine();
  return engine.output(forward(engine, card, task, engine.input(batch)));
}

void ClearModel::generate(const Prompt& prompt, const TokenSink& sink) const {
  const ModelCard& card = state_->model->card;
  check_prompt(card, prompt);
  ensure(prompt.shape.task == Task::generate, "generate() was given a text to score");
  if (state_->exact) return state_->exact->generate(prompt, sink);
  state_->sequence().generate(prompt, sink);
}

void ClearModel::score(const Prompt& prompt, const LogitSink& sink) const {
  const ModelCard& card = state_->model->card;
  check_prompt(card, prompt);
  ensure(prompt.shape.task == Task::score, "score() was given a prompt to continue");
  if (state_->exact) return state_->exact->score(prompt, sink);
  state_->sequence().score(prompt, sink);
}

}  // namespace tercet
