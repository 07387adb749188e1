#include "models/encoder.h"
#include "models/model.h"
#include "protocols/clear/clear_engine.h"

namespace tercet {

struct ClearModel::State {
  std::shared_ptr<const Model> model;
  ClearEngine engine = ClearEngine::floating;
  ThreadPool threads;

  template <class Chosen>
  std::vector<float> run(Task task, const TokenBatch& batch) {
    Chosen chosen(model->weights, model->card.plan, threads);
    return chosen.output(forward(chosen, model->card.config, task, chosen.input(batch)));
  }
};

ClearModel::ClearModel(std::shared_ptr<const Model> model, ClearEngine engine)
    : state_(std::make_unique<State>()) {
  state_->model = std::move(model);
  state_->engine = engine;
}

ClearModel::~ClearModel() = default;

std::vector<float> ClearModel::run(Task task, const TokenBatch& batch) const {
  check_batch(state_->model->card, task, batch);
  return state_->engine == ClearEngine::fixed ? state_->run<FixedEngine>(task, batch)
                                              : state_->run<FloatEngine>(task, batch);
}

}  // namespace tercet
