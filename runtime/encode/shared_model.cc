#include "runtime/encode/shared_model.h"

#include "core/error.h"
#include "protocols/masked/masked_engine.h"
#include "protocols/meter/wrapped_engine.h"
#include "runtime/encode/shared_model_state.h"

namespace tercet {

SharedModel::SharedModel(ModelCard card, int party, const Device& device,
                         const std::function<std::optional<TensorShare>()>& next_tensor, LinkKind link,
                         Protocol protocol)
    : state_(std::make_unique<State>(State{std::move(card), device.fork(), link, protocol})) {
  Device& queue = *state_->device;
  check_protocol_fits(state_->card, protocol);
  if (protocol != Protocol::masked) state_->exact = std::make_unique<ExactModel>(state_->card);
  ComponentHasher hasher;
  for (const TensorInfo& expected : list_tensors(state_->card)) {
    const std::optional<TensorShare> tensor = next_tensor();
    if (!tensor || tensor->name != expected.name || tensor->rows != expected.rows ||
        tensor->columns != expected.columns) {
      fail(ErrorKind::bad_input, "the model's shares do not match its card: ", expected.name, " of ",
           expected.rows, " by ", expected.columns, " should come next");
    }
    if (state_->exact) {
      const exact::Number values =
          exact::weight_share(protocol, party, queue,
                              expand(queue, tensor->share, element_count({expected.rows, expected.columns}),
                                     weight_modulus(protocol)));
      state_->exact->weights.add(queue, expected.name, {values, expected.rows, expected.columns},
                                 expected.use);
    } else {
      state_->weights.add(party, queue, state_->card.plan, *tensor, expected.use);
    }
    hasher.add(tensor->share);
    queue.wait();
  }
  if (next_tensor()) fail(ErrorKind::bad_input, "the model has more shares than its card names");
  state_->card_digest = to_hex(Sha256().add(card_to_json(state_->card)).finish());
  state_->weight_digests = hasher.finish();
}

SharedModel::~SharedModel() = default;

const ModelCard& SharedModel::card() const {
  return state_->card;
}

Protocol SharedModel::protocol() const {
  return state_->protocol;
}

const Device& SharedModel::device() const {
  return *state_->device;
}

const ExactModel& SharedModel::exact() const {
  ensure(state_->exact != nullptr, "masked has an engine of its own");
  return *state_->exact;
}

ResultShare SharedModel::run(Peers& peers, std::string_view context, Task task, const BatchShare& batch,
                             Meter* meter) const {
  return state_->run(peers, agree_on_keys(peers, state_->agenda(context, task, batch)), task, batch, meter);
}

Agenda SharedModel::State::agenda(std::string_view context, Task task, const BatchShare& batch) const {
  check_request(card, task, batch.records, batch.tokens, batch.pooled_from);
  return agenda(concat(task_name(task), " ", batch.shape(), " ", context), batch.share);
}

ResultShare SharedModel::State::run(Peers& peers, PairKeys keys, Task task, const BatchShare& batch,
                                    Meter* meter) const {
  const std::unique_ptr<Device> queue = Meter::watch(meter, device->fork());
  if (exact) return exact->run(*scheme(peers, *queue, keys), task, batch, meter);
  masked::Session session(peers, *queue, std::move(keys), link);
  return run(
      session, task, [&](masked::MaskedEngine& engine) { return engine.input(batch); }, meter);
}

ResultShare SharedModel::State::run(masked::Session& session, Task task,
                                    const std::function<Inputs(masked::MaskedEngine&)>& input,
                                    Meter* meter) const {
  masked::MaskedEngine engine(session, weights, card.plan);
  WrappedEngine metered(engine, meter);
  const auto inputs = [&] {
    const Meter::Operation operation(meter, "padding");
    return input(engine);
  };
  ResultShare result;
  session.in_bulk([&] { result = engine.deliver(forward(metered, card, task, inputs())); });
  return result;
}

void SharedModel::confirm(Peers& peers, std::string_view context, const PromptShare& prompt) const {
  check_sequence(state_->card, prompt.shape);
  // A party that found a wrong size only in a step would fail the whole batch.
  for (const Component& component : prompt.share) static_cast<void>(expand(component, prompt.words()));
  agree_on_keys(peers, state_->agenda(concat(prompt.shape.canonical(), ' ', context), prompt.share));
}

}  // namespace tercet
