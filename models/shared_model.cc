#include "models/shared_model.h"

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/handshake.h"
#include "protocols/masked/masked_engine.h"

namespace tercet {

void share_weights(const Model& model, const std::function<void(std::array<TensorShare, 3>)>& deliver) {
  for (const TensorInfo& tensor : list_tensors(model.card)) {
    const std::vector<float>& values = model.weights.at(tensor.name).values;
    const int fraction = model.card.plan.weight(tensor.name).fraction;
    std::vector<Word> words(values.size());
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = to_fixed(values[i], fraction);
    std::array<ReplicatedShare, 3> shares = share_replicated(words);
    const auto share_of = [&](int party) {
      return TensorShare{tensor.name, tensor.rows, tensor.columns, std::move(shares.at(party))};
    };
    deliver({share_of(0), share_of(1), share_of(2)});
  }
}

struct SharedModel::State {
  ModelCard card;
  std::unique_ptr<Device> device;
  masked::SharedWeights weights;
  std::string card_digest;
  std::array<Digest, 2> weight_digests{};
};

SharedModel::SharedModel(ModelCard card, int party, const Device& device,
                         const std::function<std::optional<TensorShare>()>& next_tensor)
    : state_(std::make_unique<State>(State{std::move(card), device.fork(), {}})) {
  ComponentHasher hasher;
  for (const TensorInfo& expected : list_tensors(state_->card)) {
    const std::optional<TensorShare> tensor = next_tensor();
    if (!tensor || tensor->name != expected.name || tensor->rows != expected.rows ||
        tensor->columns != expected.columns) {
      fail(ErrorKind::bad_input, "the model's shares do not match its card: ", expected.name, " of ",
           expected.rows, " by ", expected.columns, " should come next");
    }
    state_->weights.add(party, *state_->device, state_->card.plan, *tensor, expected.use);
    hasher.add(tensor->share);
    state_->device->wait();
  }
  if (next_tensor()) fail(ErrorKind::bad_input, "the model has more shares than its card names");
  state_->card_digest = to_hex(Sha256().add(card_to_json(state_->card)).finish());
  state_->weight_digests = hasher.finish();
}

SharedModel::~SharedModel() = default;

const ModelCard& SharedModel::card() const {
  return state_->card;
}

ResultShare SharedModel::run(Peers& peers, std::string_view context, Task task,
                             const BatchShare& batch) const {
  const ModelCard& card = state_->card;
  check_request(card, task, batch.records, batch.tokens);
  const Agenda agenda = {.request = concat("masked 1 ", state_->card_digest, " ", task_name(task), " ",
                                           batch.records, " ", batch.tokens, " ", context),
                         .weights = state_->weight_digests,
                         .input = ComponentHasher().add(batch.share).finish()};
  const std::unique_ptr<Device> device = state_->device->fork();
  masked::Session session(peers, *device, agree_on_keys(peers, agenda));
  masked::MaskedEngine engine(session, state_->weights, card.plan);
  return engine.deliver(forward(engine, card.config, task, engine.input(batch)));
}

}  // namespace tercet
