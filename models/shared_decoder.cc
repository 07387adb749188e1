#include "models/shared_decoder.h"

#include "models/decoder_batch.h"
#include "models/shared_model_state.h"
#include "protocols/meter/meter.h"

namespace tercet {

static_assert(kPageTokens == kPageSlots);

std::size_t page_bytes(const ModelCard& card) {
  return cache_shape(card).page_words() * sizeof(Word);
}

std::size_t pages_for(const SequenceShape& shape) {
  return divide_up(shape.slots(), kPageTokens);
}

struct SharedDecoder::State {
  State(std::shared_ptr<const SharedModel> shared, Peers& peers, std::string_view context, std::size_t pages,
        Meter* meter)
      : model(std::move(shared)),
        device(Meter::watch(meter, model->state_->device->fork())),
        session(peers, *device, agree_on_keys(peers, model->state_->agenda(concat("batch ", context), {})),
                model->state_->link),
        batch(session, model->card(), model->state_->weights, pages, meter) {}

  std::shared_ptr<const SharedModel> model;
  std::unique_ptr<Device> device;
  masked::Session session;
  DecoderBatch batch;
};

SharedDecoder::SharedDecoder(std::shared_ptr<const SharedModel> model, Peers& peers, std::string_view context,
                             std::size_t pages, Meter* meter)
    : state_(std::make_unique<State>(std::move(model), peers, context, pages, meter)) {}

SharedDecoder::~SharedDecoder() = default;

std::size_t SharedDecoder::free_pages() const {
  return state_->batch.free_pages();
}

void SharedDecoder::join(std::uint64_t sequence, const PromptShare& prompt) {
  state_->batch.join(sequence, prompt);
}

void SharedDecoder::leave(std::uint64_t sequence) {
  state_->batch.leave(sequence);
}

std::vector<StepResult> SharedDecoder::step(std::span<const std::uint64_t> sequences) {
  std::vector<StepResult> results;
  state_->session.in_bulk([&] { results = state_->batch.step(sequences); });
  return results;
}

}  // namespace tercet
