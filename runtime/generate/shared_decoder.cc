#include "runtime/generate/shared_decoder.h"

#include "protocols/meter/meter.h"
#include "runtime/encode/shared_model_state.h"
#include "runtime/generate/exact_batch.h"
#include "runtime/generate/masked_batch.h"

namespace tercet {

static_assert(kPageTokens == kPageSlots);

std::size_t page_bytes(const ModelCard& card, Protocol protocol) {
  const std::size_t parts = protocol == Protocol::replicated || protocol == Protocol::aby3 ? 2 : 1;
  return cache_shape(card).page_words() * parts * sizeof(Word);
}

std::size_t pages_for(const SequenceShape& shape) {
  return divide_up(shape.slots(), kPageTokens);
}

struct SharedDecoder::State {
  State(std::shared_ptr<const SharedModel> shared, Peers& peers, std::string_view context, std::size_t pages,
        Meter* meter, std::size_t pace)
      : model(std::move(shared)), device(Meter::watch(meter, model->state_->device->fork())) {
    const SharedModel::State& state = *model->state_;
    const PairKeys keys = agree_on_keys(peers, state.agenda(concat("batch ", context), {}));
    if (state.exact) {
      scheme = state.scheme(peers, *device, keys);
      batch = std::make_unique<ExactBatch>(*scheme, *state.exact, pages, meter);
    } else {
      batch = std::make_unique<MaskedBatch>(session.emplace(peers, *device, keys, state.link), state.card,
                                            state.weights, pages, meter);
    }
    // The exact engines have five times the rounds for twice the bytes.
    batch->planner().set_pace((state.link == LinkKind::wan ? kFastestPace : pace) * (state.exact ? 2 : 1));
  }

  std::shared_ptr<const SharedModel> model;
  std::unique_ptr<Device> device;
  std::optional<masked::Session> session;  // One of these two.
  std::unique_ptr<exact::Scheme> scheme;
  std::unique_ptr<SequenceBatch> batch;
};

SharedDecoder::SharedDecoder(std::shared_ptr<const SharedModel> model, Peers& peers, std::string_view context,
                             std::size_t pages, Meter* meter, std::size_t pace)
    : state_(std::make_unique<State>(std::move(model), peers, context, pages, meter, pace)) {}

SharedDecoder::~SharedDecoder() = default;

std::size_t SharedDecoder::free_pages() const {
  return state_->batch->free_pages();
}

void SharedDecoder::join(std::uint64_t sequence, const PromptShare& prompt, std::string_view request,
                         std::string_view client) {
  state_->batch->join(sequence, prompt);
  state_->batch->name(sequence, request);
  state_->batch->planner().set_client(sequence, client);
}

void SharedDecoder::leave(std::uint64_t sequence) {
  state_->batch->leave(sequence);
}

std::vector<StepResult> SharedDecoder::step(std::span<const std::uint64_t> sequences) {
  if (!state_->session) return state_->batch->step(sequences);
  std::vector<StepResult> results;
  state_->session->in_bulk([&] { results = state_->batch->step(sequences); });
  return results;
}

}  // namespace tercet
