#include "runtime/encode/clear_exact.h"

#include <algorithm>
#include <utility>

#include "core/cpu_device.h"
#include "core/fixed_point.h"
#include "runtime/generate/exact_batch.h"

namespace tercet {
namespace {

/// As a client would have it, from two more parties that have only zeros.
std::array<ResultShare, 3> with_zeros(const ResultShare& whole) {
  const ResultShare zeros = {whole.bits, whole.fraction, std::vector<Word>(whole.words.size())};
  return {whole, zeros, zeros};
}

}  // namespace

ClearExactModel::ClearExactModel(const Model& model) : device_(make_cpu_device()), model_(model.card) {
  for (const TensorInfo& tensor : list_tensors(model.card)) {
    const std::shared_ptr<const Weight> weight = model.weights.read(tensor.name);
    const int fraction = model.card.plan.weight(tensor.name).fraction;
    const Buffer words = device_->allocate(weight->values.size());
    std::ranges::transform(weight->values, words.data(),
                           [&](float value) { return to_fixed(value, fraction); });
    model_.weights.add(*device_, tensor.name, {{{{words}}}, tensor.rows, tensor.columns}, tensor.use);
  }
}

std::vector<float> ClearExactModel::run(Task task, const TokenBatch& batch) const {
  const std::unique_ptr<Device> queue = device_->fork();
  // Party 1's first component of a public batch is the batch.
  return reconstruct(with_zeros(
      model_.run(*exact::make_clear_scheme(*queue, model_.programs), task, public_batch(batch, 1))));
}

void ClearExactModel::each_result(const Prompt& prompt,
                                  const std::function<bool(const std::array<ResultShare, 3>&)>& take) const {
  const std::unique_ptr<Device> queue = device_->fork();
  const std::unique_ptr<exact::Scheme> scheme = exact::make_clear_scheme(*queue, model_.programs);
  ExactBatch batch(*scheme, model_, pages_for(prompt.shape));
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
    return sink(reconstruct_token(model_.card, shares)) &&
           std::cmp_less(slots++, model_.card.config.max_tokens);
  });
}

void ClearExactModel::score(const Prompt& prompt, const LogitSink& sink) const {
  std::size_t left = prompt.ids.size() * model_.card.config.vocabulary;
  each_result(prompt, [&](const auto& shares) {
    const std::vector<float> logits = reconstruct(shares);
    const std::size_t count = std::min(left, logits.size());
    left -= count;
    return sink(std::span(logits).first(count)) && left > 0;
  });
}

}  // namespace tercet
