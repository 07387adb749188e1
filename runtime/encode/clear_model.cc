#include <utility>

#include "core/error.h"
#include "models/graph/forward.h"
#include "protocols/clear/clear_engine.h"
#include "runtime/encode/clear_exact.h"
#include "runtime/encode/clear_model.h"
#include "runtime/encode/float_model.h"
#include "runtime/generate/clear_sequence.h"

namespace tercet {
namespace {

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
