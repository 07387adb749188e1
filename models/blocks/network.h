#pragma once

#include "models/blocks/folding.h"
#include "models/graph/graph.h"

namespace tercet {

/// A node of a Network.
struct Ref {
  std::size_t index = 0;
};

/// A norm's rows. Whatever reads them must fold in the norm's gain and bias.
struct Normed {
  Ref rows;
  Affine norm;
};

struct Projections {
  Affine query;
  Affine key;
  Affine value;
  Affine output;
};

/// A graph under construction, with the weights that its nodes read. Within a layer, names gain its prefix.
class Network {
 public:
  explicit Network(const ModelCard& card) : card_(card) {}

  [[nodiscard]] const ModelCard& card() const { return card_; }
  [[nodiscard]] std::shared_ptr<const Graph> graph() const { return std::make_shared<Graph>(graph_); }
  [[nodiscard]] const Weights& weights() const { return weights_; }
  [[nodiscard]] const Node& node(Ref x) const { return graph_.nodes.at(x.index); }

  /// Enters the next layer. After the last it leaves the layers, and returns false.
  bool next_layer();
  [[nodiscard]] int layer() const { return layer_; }

  /// Any node. Unless it has a width, it takes its first input's.
  Ref put(Node node, std::initializer_list<Ref> inputs);

  /// Gives `node` the weight that its operation reads under this suffix, if there is a `source`.
  void give(Ref node, const char* suffix, const WeightSource& source);

  Ref look_up(Op table, const std::string& name, const WeightSource& rows);
  Ref linear(Ref x, const std::string& name, const Affine& layer);
  Ref linear(const Normed& x, const std::string& name, const Affine& layer, double factor = 1);

  /// x ⊙ gain + bias, where the bias may be absent.
  Ref scale(Ref x, const std::string& name, const Affine& gain, const WeightSource& centre = nullptr);

  /// With the card's epsilon.
  Ref norm(Ref x, const std::string& name, Node options = {});
  Ref add(Ref a, Ref b, const std::string& name) { return put({Op::add, name}, {a, b}); }
  Ref activate(Ref x, const std::string& name, Activation activation) {
    return put({.op = Op::activate, .name = name, .activation = activation}, {x});
  }
  void finish(Ref x, Task task) { put({Op::finish, output_name(task)}, {x}); }

 private:
  const ModelCard& card_;
  Graph graph_;
  Weights weights_;
  int layer_ = kNoLayer;
};

}  // namespace tercet
