#include "models/tensors.h"

#include "models/graph/operations.h"

namespace tercet {

std::vector<TensorInfo> list_tensors(const ModelCard& card) {
  const Graph& graph = graph_of(card);
  std::vector<std::size_t> outputs;
  outputs.reserve(card.tasks.size());
  for (const Task task : card.tasks) outputs.push_back(graph.output(task));
  const std::vector<bool> needed = graph.leading_to(outputs);

  std::vector<TensorInfo> tensors;
  std::vector<TensorInfo> scales;  // Within a layer, these are stored last.
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (const auto weights = operation(node.op).weights; needed[i] && weights != nullptr) {
      for (TensorInfo& tensor : weights({card, node}))
        (node.op == Op::scale ? scales : tensors).push_back(std::move(tensor));
    }
    if (node.layer != kNoLayer && i + 1 < graph.nodes.size() && graph.nodes[i + 1].layer == node.layer)
      continue;
    tensors.insert(tensors.end(), scales.begin(), scales.end());
    scales.clear();
  }
  for (TensorInfo& tensor : tensors) {
    if (const auto found = card.plan.digests.find(tensor.name); found != card.plan.digests.end())
      tensor.digest = found->second;
  }
  return tensors;
}

std::string layer_name(int layer) {
  return "layer." + std::to_string(layer);
}

}  // namespace tercet
