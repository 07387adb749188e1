#pragma once

#include <array>
#include <functional>

#include "models/model.h"
#include "sharing/replicated.h"

namespace tercet {

/// Takes a model's shares as they are made.
struct ShareSink {
  /// The next tensor's three shares, with their seeds and no words yet. A public one is whole.
  std::function<void(std::array<TensorShare, 3>)> start;

  /// The next of the words that parties 0 and 1 both hold of it.
  std::function<void(std::vector<std::uint64_t>)> words;
};

/// The owner's side: rounds and splits each weight in the order of list_tensors(). It holds one weight, and a
/// few megabytes of words.
void share_weights(const Model& model, const ShareSink& sink, Modulus modulus = Modulus::ring);

/// Each party's shares, all at once.
std::array<std::vector<TensorShare>, 3> whole_shares(const Model& model, Modulus modulus = Modulus::ring);

}  // namespace tercet
