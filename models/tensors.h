#pragma once

// The weights that a model has, under the names that its forward pass reads.

#include <string>
#include <vector>

#include "models/card.h"
#include "protocols/weights.h"

namespace tercet {

struct TensorInfo {
  std::string name;
  std::size_t rows = 0;
  std::size_t columns = 0;
  WeightUse use = WeightUse::plain;
  std::string digest{};  ///< Of a public weight's words. Empty for a secret one.
};

/// The weights that the card's tasks need, in the order in which they are shared and stored.
std::vector<TensorInfo> list_tensors(const ModelCard& card);

/// The prefix of a layer's weights and tensors.
std::string layer_name(int layer);

}  // namespace tercet
