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
  Peers& peers;
  PairKeys tag_keys;

  bool all_have(const KeptCache* kept, std::string_view joining);
};

/// A run's keys are fresh, so two caches that differ are noticed by one of their holders' pairs, and then by
/// all.
bool SharedDecoder::State::all_have(const KeptCache* kept, std::string_view joining) {
  const std::array others = {previous_party(peers.self()), next_party(peers.self())};
  std::array<Digest, 2> own{};
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (kept != nullptr) own.at(i) = Sha256().add(kept->tags.at(i)).add(joining).finish();
    peers.send(others.at(i), SharedBytes::copy_of(own.at(i)), Phase::online);
  }
  std::array<Digest, 2> theirs{};
  for (std::size_t i = 0; i < others.size(); ++i) peers.receive(others.at(i), theirs.at(i));
  return kept != nullptr && theirs == own;
}

SharedDecoder::SharedDecoder(std::shared_ptr<const SharedModel> model, Peers& peers, std::string_view context,
                             std::size_t pages, Meter* meter, std::size_t pace) {
  const PairKeys keys = agree_on_keys(peers, model->agenda(concat("batch ", context)));
  std::unique_ptr<BackendRun> run = model->loaded().open(model->setup(peers, keys, meter));
  SequenceBatch batch(*run, model->card(), pages, meter);
  batch.set_pace((model->link() == LinkKind::wan ? kFastestPace : pace) * traits_of(model->protocol()).pace);
  state_ = std::make_unique<State>(
      State{std::move(model),
            std::move(run),
            std::move(batch),
            peers,
            {derive_key("kept caches", keys.previous), derive_key("kept caches", keys.next)}});
}

SharedDecoder::~SharedDecoder() = default;

std::size_t SharedDecoder::free_pages() const {
  return state_->batch.free_pages();
}

bool SharedDecoder::join(std::uint64_t sequence, const PromptShare& prompt, std::string_view request,
                         std::string_view client, const KeptCache* kept) {
  if (kept != nullptr && std::cmp_not_equal(kept->slots, prompt.shape.past_slots)) kept = nullptr;
  if (prompt.shape.past_slots > 0 && !state_->all_have(kept, concat(sequence, ' ', request))) return false;
  state_->batch.join(sequence, prompt, request, client, kept != nullptr ? kept->saved.get() : nullptr);
  return true;
}

bool SharedDecoder::awaits_words(std::uint64_t sequence) const {
  return state_->batch.awaits_words(sequence);
}

void SharedDecoder::give_words(std::uint64_t sequence, std::vector<Word> words) {
  state_->batch.give_words(sequence, std::move(words));
}

std::size_t SharedDecoder::kept_bytes(std::uint64_t sequence) const {
  const SharedModel& model = *state_->model;
  return divide_up(state_->batch.slots_to_save(sequence), kPageTokens) *
         page_bytes(model.card(), model.protocol());
}

KeptCache SharedDecoder::keep(std::uint64_t sequence) {
  SequenceBatch& batch = state_->batch;
  const std::size_t slots = batch.slots_to_save(sequence);
  const auto tag = [name = concat(batch.last_step(sequence), ' ', sequence, ' ', slots)](const Key& key) {
    return Sha256().add(key.expose_secret()).add(name).finish();
  };
  return {batch.save(sequence), slots, {tag(state_->tag_keys.previous), tag(state_->tag_keys.next)}};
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
