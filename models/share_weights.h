#pragma once

#include <array>
#include <functional>

#include "models/model.h"
#include "sharing/replicated.h"

namespace tercet {

/// The owner's side: rounds and splits each weight in the order of list_tensors(), and hands the three shares
/// to `deliver`.
void share_weights(const Model& model, const std::function<void(std::array<TensorShare, 3>)>& deliver);

}  // namespace tercet
