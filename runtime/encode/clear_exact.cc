#include "runtime/encode/clear_exact.h"

#include <algorithm>
#include <utility>

#include "core/cpu_device.h"
#include "core/fixed_point.h"
#include "runtime/encode/requests.h"
#include "runtime/generate/sequence_batch.h"

namespace tercet {
namespace {

/// As a client would have it, from two more parties that have only zeros.
std::array<ResultShare, 3> with_zeros(const ResultShare& whole) {
  const ResultShare zeros = {whole.bits, whole.fraction, std::vector<Word>(whole.words.size())};
  return {whole, zeros, zeros};
}

}  // namespace

ClearExactModel::ClearExactModel(const Model& model)
    : card_(model.card), device_(make_cpu_device()), loaded_(clear_backend().load(card_.plan)) {
  for (const TensorInfo& tensor : list_tensors(card_)) {
    const std::shared_ptr<const Weight> weight = model.weights.read(tensor.name);
    const int fraction = card_.plan.weight(tensor.name).fraction;
    TensorShare whole = {tensor.name, tensor.rows, tensor.columns};
    whole.share[0].words.resize(weight->values.size());
    std::ranges::transform(weight->values, whole.share[0].words.begin(),
                           [&](float value) { return to_fixed(value, fraction); });
    loaded_->add(0, *device_, whole, tensor.use);
  }
}

std::vector<float> ClearExactModel::run(Task task, const TokenBatch& batch) const {
  // Party 1's first component of a public batch is the batch.
  return reconstruct(with_zeros(
      run_encoder(*loaded_->open({.queue = device_->fork()}), card_, task, public_batch(batch, 1))));
}

void ClearExactModel::each_result(const Prompt& prompt,
                                  const std::function<bool(const std::array<ResultShare, 3>&)>& take) const {
  const std::unique_ptr<BackendRun> run = loaded_->open({.queue = device_->fork()});
  SequenceBatch batch(*run, card_, pages_for(prompt.shape));
  const Component words = {.words = prompt_words(prompt)};
  const std::array<std::uint64_t, 1> only = {0};
  batch.join(only[0], {prompt.shape, {words, words}});
  for (;;) {
    for (const StepResult& result : batch.step(only)) {
      if (!take(with_zeros(result.share)) || result.last) return;
    }
  }
}

void ClearExactModel::generate(const Prompt& prompt, const TokenSink& sink) const {
  std::size_t slots = prompt.ids.size();
  each_result(prompt, [&](const auto& shares) {
    return sink(reconstruct_token(card_, shares)) && std::cmp_less(slots++, card_.config.max_tokens);
  });
}

void ClearExactModel::score(const Prompt& prompt, const LogitSink& sink) const {
  std::size_t left = prompt.ids.size() * card_.config.vocabulary;
  each_result(prompt, [&](const auto& shares) {
    const std::vector<float> logits = reconstruct(shares);
    const std::size_t count = std::min(left, logits.size());
    left -= count;
    return sink(std::span(logits).first(count)) && left > 0;
  });
}

}  // namespace tercet
