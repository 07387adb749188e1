#pragma once

#include <nlohmann/json_fwd.hpp>

#include "models/graph/graph.h"

namespace tercet {

/// A list of nodes, each with the options that its operation takes.
nlohmann::json graph_to_json(const Graph& graph);

/// Throws bad_input for an operation or a field that it does not know. check_graph() does the rest.
std::shared_ptr<const Graph> graph_from_json(const nlohmann::json& nodes);

}  // namespace tercet
