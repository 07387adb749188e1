#pragma once

// Runs a card's graph on an engine.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "models/card.h"
#include "models/tensors.h"
#include "protocols/engine.h"

namespace tercet {

/// Replaces the state at a layer's cut. Nothing from before it is read again.
struct Cut {
  int layer = 0;
  std::function<Value(const Value& state)> replace;
  Value present;  ///< A public mask, in place of the input's.
};

/// What Cut::replace is given under one task.
struct CutState {
  std::string name;  ///< In the number plan.
  bool first_token_only = false;
};

/// Throws bad_input if the model cannot be cut at `layer`.
CutState cut_state(const ModelCard& card, Task task, int layer);

/// An encoder's finished result. A node of which only the first token is read is computed for that alone.
Value forward(Engine& engine, const ModelCard& card, Task task, const Inputs& inputs,
              const Cut* cut = nullptr);

/// The results of several tasks, from one pass. With `every_token`, no token is left out of any node.
std::vector<Value> forward(Engine& engine, const ModelCard& card, std::span<const Task> tasks,
                           const Inputs& inputs, bool every_token = false);

/// The tokens of one step of a decoder.
struct DecoderInputs {
  Value ids;        ///< [1, tokens, 1]
  Value positions;  ///< The same shape: rows of the position table, where the model has one.
  std::span<const Stretch> stretches;
  std::span<const std::size_t> wanted;  ///< The tokens whose logits are needed, in rising order.
};

/// Extends each sequence's cache, and gives the logits that follow the wanted tokens, if there are any.
std::optional<Value> decode(Engine& engine, const ModelCard& card, const DecoderInputs& inputs);

/// The logits as `score` delivers them.
Value finish_logits(Engine& engine, const Value& logits);

}  // namespace tercet
