#pragma once

// A model's forward pass, as data. It travels in the card, so its author may be hostile: see check_graph().

#include <string>
#include <vector>

#include "models/card.h"
#include "protocols/readers.h"

namespace tercet {

/// Each is declared in operations.cc.
enum class Op {
  words,
  types,
  positions,
  slots,
  linear,
  scale,
  add,
  multiply,
  norm,
  activate,
  rotate,
  attention,
  first_token,
  mean,
  clear_padding,
  wanted_tokens,
  finish,
};

inline constexpr int kNoLayer = -1;

/// One operation, and the tensor that it gives.
struct Node {
  Op op = Op::finish;
  std::string name;                 ///< Its entry in the number plan, and the prefix of its weights.
  std::vector<std::size_t> inputs;  ///< Earlier nodes.
  std::size_t width = 0;
  int layer = kNoLayer;

  // Each operation takes some of these.
  bool bias = false;
  bool centre = false;  ///< See Engine::scale().
  Activation activation = Activation::gelu;
  double epsilon = 0;
  bool unit = false;      ///< A norm gives rows of length 1, and not of mean square 1.
  std::size_t parts = 1;  ///< As in NormOptions.
  bool cut = false;       ///< A noised request may replace this norm's result. See Cut.
  std::size_t reach = 0;  ///< As in AttentionOptions.
};

/// The nodes run in this order.
struct Graph {
  std::vector<Node> nodes;

  /// The first node with this name, or nothing.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;

  /// The node that gives a task's result. Throws bad_input if there is none.
  [[nodiscard]] std::size_t output(Task task) const;

  /// For each node, whether it is one of `outputs` or leads to one.
  [[nodiscard]] std::vector<bool> leading_to(std::span<const std::size_t> outputs) const;

  [[nodiscard]] Readers readers() const;
};

/// The names that all graphs give to the nodes that code outside them must find.
std::string output_name(Task task);
inline constexpr const char* kWordsName = "embeddings.words";
inline constexpr const char* kTypesName = "embeddings.types";

const Graph& graph_of(const ModelCard& card);

/// Throws bad_input, naming the node, unless the graph is of bounded size, fits the card, and keeps records
/// and sequences apart, and unless every path from the input to a result crosses each of its cuts.
void check_graph(const ModelCard& card);

}  // namespace tercet
