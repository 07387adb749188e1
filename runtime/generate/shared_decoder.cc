#include "runtime/generate/shared_decoder.h"

#include "runtime/generate/sequence_batch.h"
#include "sharing/decoder_kernels.h"

namespace tercet {

static_assert(kPageTokens == kPageSlots);

std::size_t page_bytes(const ModelCard& card, Protocol protocol) {
  const KvShape shape = kv_shape(card);
  const std::size_t numbers = 2 * shape.layers * shape.key_heads * shape.head_width * kPageTokens;
  return numbers * traits_of(protocol).share_words * sizeof(Word);
}

std::size_t pages_for(const SequenceShape& shape) {
  return divide_up(shape.slots(), kPageTokens);
}

struct SharedDecoder::State {
  std::shared_ptr<const SharedModel> model;
  std::unique_ptr<BackendRun> run;
  SequenceBatch batch;
};

SharedDecoder::SharedDecoder(std::shared_ptr<const SharedModel> model, Peers& peers, std::string_view context,
                             std::size_t pages, Meter* meter, std::size_t pace) {
  std::unique_ptr<BackendRun> run = model->loaded().open(
      model->setup(peers, agree_on_keys(peers, model->agenda(concat("batch ", context))), meter));
  SequenceBatch batch(*run, model->card(), pages, meter);
  batch.set_pace((model->link() == LinkKind::wan ? kFastestPace : pace) * traits_of(model->protocol()).pace);
  state_ = std::make_unique<State>(State{std::move(model), std::move(run), std::move(batch)});
}

SharedDecoder::~SharedDecoder() = default;

std::size_t SharedDecoder::free_pages() const {
  return state_->batch.free_pages();
}

void SharedDecoder::join(std::uint64_t sequence, const PromptShare& prompt, std::string_view request,
                         std::string_view client) {
  state_->batch.join(sequence, prompt, request, client);
}

void SharedDecoder::leave(std::uint64_t sequence) {
  state_->batch.leave(sequence);
}

std::vector<StepResult> SharedDecoder::step(std::span<const std::uint64_t> sequences) {
  std::vector<StepResult> results;
  state_->run->in_bulk([&] { results = state_->batch.step(sequences); });
  return results;
}

}  // namespace tercet
