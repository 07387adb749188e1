#include "runtime/generate/clear_sequence.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "models/graph/forward.h"
#include "protocols/clear/sampler.h"

namespace tercet {

void ClearSequence::generate(const Prompt& prompt, const TokenSink& sink) {
  std::span<const std::int32_t> next = prompt.ids;
  for (; next.size() > step_tokens_; next = next.subspan(step_tokens_)) step(next.first(step_tokens_), 0);
  std::int32_t chosen = 0;
  for (const std::uint32_t draw : prompt.draws) {
    chosen = choose_token(step(next, 1), prompt.shape.sampling, draw);
    if (!sink(chosen) || std::cmp_equal(slots_, card_.config.max_tokens)) return;
    next = {&chosen, 1};
  }
}

void ClearSequence::score(const Prompt& prompt, const LogitSink& sink) {
  while (slots_ < prompt.ids.size()) {
    const std::size_t count = std::min(step_tokens_, prompt.ids.size() - slots_);
    if (!sink(step(std::span(prompt.ids).subspan(slots_, count), count, true))) return;
  }
}

std::vector<float> ClearSequence::step(std::span<const std::int32_t> ids, std::size_t wanted, bool finished) {
  const Stretch stretch = {cache_.get(), slots_, ids.size()};
  std::vector<std::int32_t> positions(ids.size());
  std::iota(positions.begin(), positions.end(), static_cast<std::int32_t>(slots_));
  std::vector<std::size_t> tokens(wanted);
  std::iota(tokens.begin(), tokens.end(), ids.size() - wanted);
  slots_ += ids.size();
  const DecoderInputs inputs = {engine_.input(ids), engine_.input(positions), {&stretch, 1}, tokens};
  const std::optional<Value> logits = decode(engine_, card_, inputs);
  if (!logits) return {};
  return engine_.output(finished ? finish_logits(engine_, *logits) : *logits);
}

}  // namespace tercet
