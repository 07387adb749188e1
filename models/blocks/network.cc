#include "models/blocks/network.h"

#include "models/tensors.h"

namespace tercet {

bool Network::next_layer() {
  layer_ = layer_ + 1 < card_.config.layers ? layer_ + 1 : kNoLayer;
  return layer_ != kNoLayer;
}

Ref Network::put(Node node, std::initializer_list<Ref> inputs) {
  for (const Ref input : inputs) node.inputs.push_back(input.index);
  if (node.width == 0 && !node.inputs.empty()) node.width = graph_.nodes.at(node.inputs.front()).width;
  node.layer = layer_;
  if (layer_ != kNoLayer) node.name = layer_name(layer_) + "." + node.name;
  graph_.nodes.push_back(std::move(node));
  return {graph_.nodes.size() - 1};
}

void Network::give(Ref node, const char* suffix, const WeightSource& source) {
  if (source) weights_.defer(this->node(node).name + suffix, source);
}

Ref Network::look_up(Op table, const std::string& name, const WeightSource& rows) {
  const Ref y = put({.op = table, .name = name, .width = static_cast<std::size_t>(card_.config.width)}, {});
  give(y, ".weight", rows);
  return y;
}

Ref Network::linear(Ref x, const std::string& name, const Affine& layer) {
  const Ref y =
      put({.op = Op::linear, .name = name, .width = layer.outputs, .bias = layer.bias != nullptr}, {x});
  give(y, ".weight", layer.weight);
  give(y, ".bias", layer.bias);
  return y;
}

Ref Network::linear(const Normed& x, const std::string& name, const Affine& layer, double factor) {
  return linear(x.rows, name, after_norm(x.norm, layer, factor));
}

Ref Network::scale(Ref x, const std::string& name, const Affine& gain, const WeightSource& centre) {
  const Ref y = put({.op = Op::scale, .name = name, .centre = centre != nullptr}, {x});
  give(y, ".gain", gain.weight);
  give(y, ".bias", gain.bias ? gain.bias : repeated(gain.weight, 1, 0));
  give(y, ".centre", centre);
  return y;
}

Ref Network::norm(Ref x, const std::string& name, Node options) {
  options.op = Op::norm;
  options.name = name;
  options.epsilon = card_.config.norm_epsilon;
  return put(std::move(options), {x});
}

}  // namespace tercet
