#pragma once

#include "protocols/clear/reference_engine.h"
#include "runtime/generate/sequence.h"

namespace tercet {

/// One sequence on its way through a decoder, in cleartext.
class ClearSequence {
 public:
  ClearSequence(const ModelCard& card, ReferenceEngine& engine, std::size_t step_tokens)
      : card_(card), engine_(engine), step_tokens_(step_tokens) {}

  void generate(const Prompt& prompt, const TokenSink& sink);
  void score(const Prompt& prompt, const LogitSink& sink);

  /// Adds `ids`, and gives the logits that follow the last `wanted` of them.
  std::vector<float> step(std::span<const std::int32_t> ids, std::size_t wanted, bool finished = false);

  /// Forgets all but its first `tokens`.
  void rewind(std::size_t tokens) { slots_ = std::min(slots_, tokens); }

 private:
  const ModelCard& card_;
  ReferenceEngine& engine_;
  std::size_t step_tokens_;
  std::unique_ptr<SequenceCache> cache_ = engine_.new_cache();
  std::size_t slots_ = 0;
};

}  // namespace tercet
