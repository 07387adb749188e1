#include "models/graph/forward.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "models/graph/operations.h"

namespace tercet {
namespace {

/// Whether a token's row of the result needs only that token's row of this input.
bool reads_own_row(const Node& node, std::size_t input) {
  return !operation(node.op).gives || (node.op == Op::attention && input == 0);
}

/// How much of each node a pass needs, and for how long.
struct Schedule {
  enum class Need { nothing, first_token, all };

  Schedule(const Graph& graph, std::span<const Task> tasks, bool every_token)
      : needs(graph.nodes.size()), last_reader(graph.nodes.size()) {
    for (const Task task : tasks) {
      outputs.push_back(graph.output(task));
      needs[outputs.back()] = Need::all;
      last_reader[outputs.back()] = needs.size();
    }
    for (std::size_t i = needs.size(); i-- > 0;) {
      if (needs[i] == Need::nothing) continue;
      const Node& node = graph.nodes[i];
      if (every_token || !reads_own_row(node, 0)) needs[i] = Need::all;
      for (std::size_t k = 0; k < node.inputs.size(); ++k) {
        const std::size_t input = node.inputs[k];
        const bool first = node.op == Op::first_token || narrows(node, i, k);
        needs[input] = std::max(needs[input], first ? Need::first_token : Need::all);
        last_reader[input] = std::max(last_reader[input], i);
      }
    }
  }

  /// Whether `node`, at `index`, is given only the first token of this input.
  [[nodiscard]] bool narrows(const Node& node, std::size_t index, std::size_t input) const {
    return needs[index] == Need::first_token && reads_own_row(node, input);
  }

  std::vector<std::size_t> outputs;
  std::vector<Need> needs;
  std::vector<std::size_t> last_reader;
};

std::size_t find_cut(const ModelCard& card, int layer) {
  if (layer < 0 || layer >= card.config.layers)
    fail(ErrorKind::bad_input, "this model's layers are 0 to ", card.config.layers - 1,
         ", so it cannot be cut at ", layer);
  const std::vector<Node>& nodes = graph_of(card).nodes;
  const auto found =
      std::ranges::find_if(nodes, [&](const Node& node) { return node.cut && node.layer == layer; });
  if (found == nodes.end()) fail(ErrorKind::bad_input, "this model's graph has no cut in layer ", layer);
  return found - nodes.begin();
}

/// One run through the graph, which holds each tensor only until its last reader.
struct Pass {
  Engine& engine;
  const ModelCard& card;
  Schedule schedule;
  std::optional<Inputs> batch;
  const DecoderInputs* step = nullptr;
  const Cut* cut = nullptr;
  std::map<std::size_t, Value> held{};

  /// The outputs, or none if a step wants no logits.
  std::vector<Value> run() && {
    const std::vector<Node>& nodes = graph_of(card).nodes;
    ensure(card.decoder.has_value() == (step != nullptr), "an encoder was run as a decoder, or the reverse");
    const std::size_t cut_at = cut != nullptr ? find_cut(card, cut->layer) : nodes.size();
    look_up(nodes);
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i].op == Op::wanted_tokens && step != nullptr && step->wanted.empty()) return {};
      if (schedule.needs[i] == Schedule::Need::nothing || nodes[i].inputs.empty()) continue;
      Value result = apply(nodes[i], i);
      if (i == cut_at && batch) {
        result = cut->replace(result);
        batch->present = cut->present;
      }
      held.emplace(i, std::move(result));
    }
    std::vector<Value> results;
    results.reserve(schedule.outputs.size());
    for (const std::size_t output : schedule.outputs) results.push_back(held.at(output));
    return results;
  }

  /// Runs the nodes that read only the request.
  void look_up(const std::vector<Node>& nodes) {
    std::vector<std::function<void()>> tasks;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (schedule.needs[i] != Schedule::Need::nothing && nodes[i].inputs.empty())
        tasks.emplace_back([&, i] { held.emplace(i, apply(nodes[i], i)); });
    }
    engine.together(tasks);
  }

  Value apply(const Node& node, std::size_t index) {
    std::vector<Value> inputs;
    for (std::size_t k = 0; k < node.inputs.size(); ++k) {
      const Value& input = held.at(node.inputs[k]);
      const bool is_whole = schedule.needs[node.inputs[k]] == Schedule::Need::all;
      inputs.push_back(is_whole && schedule.narrows(node, index, k) ? engine.first_token(input) : input);
    }
    for (const std::size_t input : node.inputs) {
      if (schedule.last_reader[input] == index) held.erase(input);
    }
    return operation(node.op).apply({{card, node}, engine, inputs, batch ? &*batch : nullptr, step});
  }
};

}  // namespace

CutState cut_state(const ModelCard& card, Task task, int layer) {
  const std::size_t cut = find_cut(card, layer);
  const Schedule schedule(graph_of(card), {&task, 1}, false);
  return {graph_of(card).nodes[cut].name, schedule.needs[cut] == Schedule::Need::first_token};
}

Value forward(Engine& engine, const ModelCard& card, Task task, const Inputs& inputs, const Cut* cut) {
  return Pass{engine, card, {graph_of(card), {&task, 1}, false}, inputs, nullptr, cut}.run().front();
}

std::vector<Value> forward(Engine& engine, const ModelCard& card, std::span<const Task> tasks,
                           const Inputs& inputs, bool every_token) {
  return Pass{engine, card, {graph_of(card), tasks, every_token}, inputs}.run();
}

std::optional<Value> decode(Engine& engine, const ModelCard& card, const DecoderInputs& inputs) {
  const Task task = Task::generate;
  const std::vector<Value> logits =
      Pass{engine, card, {graph_of(card), {&task, 1}, true}, std::nullopt, &inputs}.run();
  return logits.empty() ? std::nullopt : std::optional(logits.front());
}

Value finish_logits(Engine& engine, const Value& logits) {
  return engine.finish(logits, output_name(Task::score));
}

}  // namespace tercet
