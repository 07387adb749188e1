#include "models/graph/graph_json.h"

#include <climits>

#include "models/card_fields.h"
#include "models/graph/operations.h"

namespace tercet {
namespace {

using namespace card_fields;
using nlohmann::json;

/// Calls `visit` with the key and the value of each option that the node's operation takes.
template <class AnyNode, class Visit>
void each_option(AnyNode& node, const Visit& visit) {
  const auto option = [&](const char* key, auto& value) {
    if (std::ranges::count(operation(node.op).options, key) > 0) visit(key, value);
  };
  option("bias", node.bias);
  option("centre", node.centre);
  option("activation", node.activation);
  option("epsilon", node.epsilon);
  option("unit", node.unit);
  option("parts", node.parts);
  option("cut", node.cut);
  option("reach", node.reach);
}

json write_node(const Node& node) {
  json object = {{"op", operation(node.op).name},
                 {"name", node.name},
                 {"inputs", node.inputs},
                 {"width", node.width},
                 {"layer", node.layer}};
  each_option(node, [&]<class Type>(const char* key, const Type& value) {
    if constexpr (std::is_same_v<Type, Activation>) {
      object[key] = name_of(kActivations, value);
    } else {
      object[key] = value;
    }
  });
  return object;
}

Node read_node(const json& object) {
  Node node = {.op = parse_op(object.at("op").get<std::string>()),
               .name = object.at("name").get<std::string>(),
               .width = static_cast<std::size_t>(bounded(object, "width", 0, INT_MAX)),
               .layer = bounded(object, "layer", kNoLayer, INT_MAX)};
  for (const json& input : object.at("inputs").get_ref<const json::array_t&>())
    node.inputs.push_back(whole_number(input, "inputs", 0, INT_MAX));
  // An option that is absent has its default, so cards outlast the addition of one.
  each_option(node, [&]<class Type>(const char* key, Type& value) {
    if (!object.contains(key)) return;
    if constexpr (std::is_same_v<Type, Activation>) {
      value = parse_field<Activation>(kActivations, object, key);
    } else if constexpr (std::is_same_v<Type, std::size_t>) {
      value = bounded(object, key, 0, INT_MAX);
    } else {
      value = object.at(key).get<Type>();
    }
  });
  const json known = write_node(node);
  for (const auto& [key, value] : object.items()) {
    if (known.contains(key)) continue;
    fail(ErrorKind::bad_input, "the model's graph gives ", operation(node.op).name, " the field \"",
         key.substr(0, 40), "\", which this Tercet does not know. Upgrade Tercet.");
  }
  return node;
}

}  // namespace

json graph_to_json(const Graph& graph) {
  json nodes = json::array();
  for (const Node& node : graph.nodes) nodes.push_back(write_node(node));
  return nodes;
}

std::shared_ptr<const Graph> graph_from_json(const json& nodes) {
  auto graph = std::make_shared<Graph>();
  for (const json& node : nodes.get_ref<const json::array_t&>()) graph->nodes.push_back(read_node(node));
  return graph;
}

}  // namespace tercet
