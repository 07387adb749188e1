#pragma once

// The forward pass of BERT, DistilBERT and RoBERTa, and the weights that it reads.
//
// The loader has folded each LayerNorm's gain and bias into the layers after it, and its centring into
// the layers before it. So norm() only rescales rows, and a residual applies the gain with scale().

#include <functional>
#include <string>
#include <vector>

#include "models/card.h"
#include "models/tensors.h"
#include "protocols/engine.h"

namespace tercet {

/// Replaces all that goes on from a layer's attention, residual included. Nothing from before it is read
/// again.
struct Cut {
  int layer = 0;
  std::function<Value(const Value& state)> replace;
  Value present;  ///< A public mask, in place of the input's.
};

bool reads_first_token_only(const ModelConfig& config, Task task);

/// The last layer's normalised states: of the first token alone if `first_only`.
Value encode(Engine& engine, const ModelConfig& config, const Inputs& inputs, bool first_only,
             const Cut* cut = nullptr);

/// The finished result of `task`, from encode()'s states.
Value apply_head(Engine& engine, const ModelConfig& config, Task task, const Value& states,
                 const Inputs& inputs);

/// encode(), with no more than the task needs, then apply_head().
Value forward(Engine& engine, const ModelConfig& config, Task task, const Inputs& inputs,
              const Cut* cut = nullptr);

std::vector<TensorInfo> list_encoder_tensors(const ModelCard& card);

}  // namespace tercet
