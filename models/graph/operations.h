#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "models/graph/forward.h"
#include "models/graph/graph.h"
#include "models/tensors.h"

namespace tercet {

/// What a tensor has one row for. Only operations choose rows, so a graph cannot address a record or a
/// sequence.
enum class RowKind { token, record, wanted_token };

/// A node in its model.
struct Site {
  const ModelCard& card;
  const Node& node;

  [[nodiscard]] std::size_t input_width(std::size_t input) const {
    return card.graph->nodes[node.inputs[input]].width;
  }
};

/// A node as it runs. An encoder has a `batch`, and a decoder a `step`.
struct Application : Site {
  Engine& engine;
  std::span<const Value> inputs;
  const Inputs* batch;
  const DecoderInputs* step;
};

/// All that is declared of one kind of node.
struct Operation {
  enum class Models { all, encoders, decoders };

  std::string_view name;
  std::size_t inputs = 1;
  std::vector<std::string_view> options;  ///< The fields of Node that it takes.
  Models models = Models::all;

  /// Without this, each row of the result comes from the same row of the inputs alone. With it, the inputs
  /// have a row for each token, and the result has these.
  std::optional<RowKind> gives;

  /// Whether the node's widths and options fit its inputs and the card. By default all widths are equal.
  bool (*fits)(const Site&) = nullptr;
  std::vector<TensorInfo> (*weights)(const Site&) = nullptr;
  Value (*apply)(const Application&) = nullptr;
};

const Operation& operation(Op op);

/// Throws bad_input for a name that this version does not know.
Op parse_op(std::string_view name);

}  // namespace tercet
