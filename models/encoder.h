#pragma once

// The forward pass of BERT, DistilBERT and RoBERTa, and the weights that it reads.
//
// The loader has folded each LayerNorm's gain and bias into the layers after it, and its centring into
// the layers before it. So norm() only rescales rows, and a residual applies the gain with scale().

#include <string>
#include <vector>

#include "models/card.h"
#include "protocols/engine.h"
#include "protocols/weights.h"

namespace tercet {

/// The last layer's normalised states: of the first token alone if `first_only`.
Value encode(Engine& engine, const EncoderConfig& config, const Inputs& inputs, bool first_only);

/// The finished result of `task`, from encode()'s states.
Value apply_head(Engine& engine, const EncoderConfig& config, Task task, const Value& states,
                 const Inputs& inputs);

/// encode(), with no more than the task needs, then apply_head().
Value forward(Engine& engine, const EncoderConfig& config, Task task, const Inputs& inputs);

struct TensorInfo {
  std::string name;
  std::size_t rows = 0;
  std::size_t columns = 0;
  WeightUse use = WeightUse::plain;
};

/// The weights that the card's tasks need.
std::vector<TensorInfo> list_tensors(const ModelCard& card);

/// The prefix of a layer's weights and tensors.
std::string layer_name(int layer);

}  // namespace tercet
