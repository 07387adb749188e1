#pragma once

// The forward pass of BERT, DistilBERT and RoBERTa, and the weights that it reads.
//
// The loader has folded each LayerNorm's gain and bias into the layers after it, and its centring into
// the layers before it. So norm() only rescales rows, and a residual applies the gain with scale().

#include <string>
#include <vector>

#include "models/card.h"
#include "models/tensors.h"
#include "protocols/engine.h"

namespace tercet {

/// The last layer's normalised states: of the first token alone if `first_only`.
Value encode(Engine& engine, const ModelConfig& config, const Inputs& inputs, bool first_only);

/// The finished result of `task`, from encode()'s states.
Value apply_head(Engine& engine, const ModelConfig& config, Task task, const Value& states,
                 const Inputs& inputs);

/// encode(), with no more than the task needs, then apply_head().
Value forward(Engine& engine, const ModelConfig& config, Task task, const Inputs& inputs);

std::vector<TensorInfo> list_encoder_tensors(const ModelCard& card);

}  // namespace tercet
