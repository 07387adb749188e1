#include "models/graph/graph.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {

std::optional<std::size_t> Graph::find(std::string_view name) const {
  const auto found = std::ranges::find(nodes, name, &Node::name);
  return found == nodes.end() ? std::nullopt : std::optional<std::size_t>(found - nodes.begin());
}

std::size_t Graph::output(Task task) const {
  if (const std::optional<std::size_t> found = find(output_name(task))) return *found;
  fail(ErrorKind::bad_input, "the model's graph has no node ", output_name(task), ", so it cannot ",
       task_name(task));
}

std::vector<bool> Graph::leading_to(std::span<const std::size_t> outputs) const {
  std::vector<bool> leads(nodes.size());
  for (const std::size_t each : outputs) leads[each] = true;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    for (const std::size_t input : nodes[i].inputs) leads[input] = leads[input] || leads[i];
  }
  return leads;
}

Readers Graph::readers() const {
  Readers readers;
  for (const Node& node : nodes) {
    Reader::Kind kind = Reader::Kind::other;
    if (node.op == Op::linear || node.op == Op::scale) kind = Reader::Kind::weights;
    if (node.op == Op::add) kind = Reader::Kind::sum;
    if (node.op == Op::activate) kind = Reader::Kind::activation;
    if (node.op == Op::multiply) kind = Reader::Kind::product;
    for (const std::size_t input : node.inputs) readers[nodes[input].name].push_back({kind, node.name});
  }
  return readers;
}

std::string output_name(Task task) {
  if (task == Task::generate) return "logits";
  return concat(task == Task::score ? "logits" : task_name(task), ".result");
}

const Graph& graph_of(const ModelCard& card) {
  ensure(card.graph != nullptr, "a model card has no graph");
  return *card.graph;
}

}  // namespace tercet
