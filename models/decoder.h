#pragma once

// The forward pass of GPT-2 and the Llama family, and the weights that it reads.
//
// The loader has folded each norm's gain and bias into the layers after it. GPT-2's centring is folded into
// all that is added to the residual, so its LayerNorm and Llama's RMSNorm are the same operation here.

#include <optional>
#include <span>
#include <vector>

#include "models/card.h"
#include "models/tensors.h"
#include "protocols/decoder_engine.h"

namespace tercet {

/// The tokens of one step.
struct DecoderInputs {
  Value ids;        ///< [1, tokens, 1]
  Value positions;  ///< The same shape: rows of the position table, where the model has one.
  std::span<const Stretch> stretches;
  std::span<const std::size_t> wanted;  ///< The tokens whose logits are needed, in rising order.
};

/// Extends each sequence's cache, and gives the logits that follow the wanted tokens, if there are any.
std::optional<Value> decode(DecoderEngine& engine, const ModelConfig& config, const DecoderConfig& decoder,
                            const DecoderInputs& inputs);

/// The logits as `score` delivers them.
Value finish_logits(DecoderEngine& engine, const Value& logits);

std::vector<TensorInfo> list_decoder_tensors(const ModelConfig& config, const DecoderConfig& decoder);

}  // namespace tercet
