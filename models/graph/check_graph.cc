// docs/security.md has the argument that these checks make good.

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.h"
#include "models/graph/operations.h"

namespace tercet {
namespace {

/// With these, a request's time and memory follow from the sizes in the card, as the parties' limits assume.
constexpr std::size_t kMostNodesForEachLayer = 40;
constexpr std::size_t kMostHeldTensors = 8;
constexpr std::size_t kMostStatesForEachLayer = 24;  // With the next, about twice what a layer of Qwen3 has.
constexpr std::size_t kMostHiddenForEachLayer = 8;

constexpr std::size_t kLongestName = 100;

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorKind::bad_input, "the model's graph is refused: ", parts...);
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestName &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._") == std::string_view::npos;
}

class GraphCheck {
 public:
  explicit GraphCheck(const ModelCard& card) : card_(card), graph_(graph_of(card)), nodes_(graph_.nodes) {}

  void run() {
    const std::size_t most = kMostNodesForEachLayer * (card_.config.layers + 1);
    if (nodes_.size() > most)
      refuse("it has ", nodes_.size(), " nodes, and a model of its layers may have ", most);
    for (const Node& node : nodes_) check_node(node);
    check_layers();
    check_lifetimes();
    check_columns();
    const std::vector<std::size_t> outputs = card_.decoder ? decoder_outputs() : encoder_outputs();
    const std::vector<bool> used = graph_.leading_to(outputs);
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (!used[i]) refuse(nodes_[i].name, " leads to no result");
    }
    for (const std::size_t output : outputs) check_lookups(output);
    check_cuts(*std::ranges::min_element(outputs));
  }

 private:
  [[nodiscard]] std::size_t most_width(const Node& node) const {
    const ModelConfig& config = card_.config;
    if (!card_.decoder)
      return std::max<std::size_t>(std::max(config.width, config.hidden_width), card_.labels.size());
    if (node.name == output_name(Task::generate) || node.name == output_name(Task::score))
      return config.vocabulary;
    return std::max({config.width, config.hidden_width, config.heads * card_.decoder->head_width});
  }

  void check_node(const Node& node) {
    const std::size_t index = rows_.size();
    if (!is_plain_name(node.name))
      refuse("the name of node ", index, " must be up to ", kLongestName,
             " small letters, digits, dots and underscores");
    if (!names_.insert(node.name).second) refuse("two nodes are named ", node.name);
    const Operation& declared = operation(node.op);
    if (declared.models == (card_.decoder ? Operation::Models::encoders : Operation::Models::decoders))
      refuse(node.name, " is ", declared.name, ", which ", card_.decoder ? "a decoder" : "an encoder",
             " may not have");
    if (node.inputs.size() != declared.inputs ||
        std::ranges::any_of(node.inputs, [&](std::size_t input) { return input >= index; }))
      refuse(node.name, " must read ", declared.inputs, " of the nodes before it");
    if (node.layer < kNoLayer || node.layer >= card_.config.layers)
      refuse(node.name, " is in a layer that the model lacks");
    if (node.width == 0 || node.width > most_width(node))
      refuse(node.name, " must be from 1 to ", most_width(node), " wide");

    const RowKind read = declared.gives ? RowKind::token : rows_[node.inputs.front()];
    bool same_widths = true;
    for (const std::size_t input : node.inputs) {
      if (rows_[input] != read) refuse(node.name, " cannot read the rows of ", nodes_[input].name);
      same_widths = same_widths && nodes_[input].width == node.width;
      last_reader_[input] = index;
    }
    if (declared.fits != nullptr ? !declared.fits({card_, node}) : !same_widths)
      refuse(node.name, " does not fit its inputs or the card");
    rows_.push_back(declared.gives.value_or(read));
    last_reader_.push_back(index);
  }

  /// Each layer has its own part of a sequence's cache, which every step must fill: the pages are recycled.
  void check_layers() const {
    int layers = 0;
    bool may_have_ended = false;
    for (const Node& node : nodes_) {
      may_have_ended = may_have_ended || node.op == Op::wanted_tokens;
      if (node.op != Op::attention) continue;
      if (node.layer != layers++) refuse(node.name, " must be the one attention of layer ", layers - 1);
      if (may_have_ended) refuse(node.name, " comes after the wanted tokens are taken");
    }
    if (layers != card_.config.layers)
      refuse("it attends ", layers, " times in ", card_.config.layers, " layers");
  }

  void check_columns() const {
    const ModelConfig& config = card_.config;
    const std::size_t state =
        std::max(config.width, card_.decoder ? config.heads * card_.decoder->head_width : 0);
    const std::size_t results =
        card_.decoder ? 2 * static_cast<std::size_t>(config.vocabulary) : 5 * card_.labels.size();
    const std::size_t most =
        (kMostStatesForEachLayer * state + kMostHiddenForEachLayer * config.hidden_width) *
            (config.layers + 1) +
        results;
    std::size_t columns = 0;
    for (const Node& node : nodes_) {
      columns += node.width;
      if (node.op == Op::linear && std::min(node.width, nodes_[node.inputs[0]].width) > state)
        refuse(node.name, " is wider than the model's state on both sides");
    }
    if (columns > most)
      refuse("its nodes are ", columns, " wide in all, and those of a model of its sizes may be ", most);
  }

  /// A prepared request makes these lookups before the graph runs.
  void check_lookups(std::size_t output) const {
    const std::vector<bool> used = graph_.leading_to({&output, 1});
    const auto reads = [&](Op table) {
      const auto found = std::ranges::find(nodes_, table, &Node::op);
      return found != nodes_.end() && used[found - nodes_.begin()];
    };
    if (!reads(Op::words) || (card_.config.token_types > 0 && !reads(Op::types)))
      refuse(nodes_[output].name, " does not read the whole input");
  }

  void check_lifetimes() const {
    std::multiset<std::size_t> held_until;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      held_until.insert(last_reader_[i]);
      if (held_until.size() > kMostHeldTensors)
        refuse("it holds more than ", kMostHeldTensors, " tensors at ", nodes_[i].name);
      held_until.erase(i);
    }
  }

  std::size_t checked_output(Task task, Op op, RowKind rows, std::size_t width) const {
    const std::size_t index = graph_.output(task);
    const Node& node = nodes_[index];
    if (node.op != op || rows_[index] != rows || node.width != width)
      refuse(node.name, " is not what a client of ", task_name(task), " expects");
    return index;
  }

  [[nodiscard]] std::vector<std::size_t> decoder_outputs() const {
    const std::size_t vocabulary = card_.config.vocabulary;
    const std::size_t logits = checked_output(Task::generate, Op::linear, RowKind::wanted_token, vocabulary);
    const std::size_t finished = checked_output(Task::score, Op::finish, RowKind::wanted_token, vocabulary);
    if (nodes_[finished].inputs.front() != logits) refuse(nodes_[finished].name, " must read the logits");
    return {logits, finished};
  }

  [[nodiscard]] std::vector<std::size_t> encoder_outputs() const {
    std::vector<std::size_t> outputs;
    for (const Task task : {Task::embed, Task::classify, Task::tag}) {
      if (!card_.offers(task) && !graph_.find(output_name(task))) continue;
      outputs.push_back(checked_output(task, Op::finish, task == Task::tag ? RowKind::token : RowKind::record,
                                       card_.outputs_per_record(task, 1)));
      // A search takes the card's word for this.
      const Node& last = nodes_[nodes_[outputs.back()].inputs.front()];
      if (task == Task::embed && card_.config.has_unit_embeddings() &&
          !(last.op == Op::norm && last.unit && last.parts == 1))
        refuse("its embeddings do not have length 1, as the card says");
    }
    if (outputs.empty()) refuse("it has no result");
    return outputs;
  }

  /// What follows a cut in the order may read only the cut and what follows it, and never the input.
  void check_cuts(std::size_t first_output) const {
    std::size_t last_source = 0;
    for (std::size_t i = 0; i < nodes_.size(); ++i) last_source = nodes_[i].inputs.empty() ? i : last_source;
    std::size_t last_read = 0;  // Of any node so far.
    int last_layer = kNoLayer;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      const Node& node = nodes_[i];
      if (node.cut) {
        if (card_.decoder || node.op != Op::norm || node.unit || node.parts != 1 ||
            rows_[i] != RowKind::token || std::cmp_not_equal(node.width, card_.config.width) ||
            node.layer <= last_layer)
          refuse(node.name, " cannot be a cut, which is one norm of whole states in a layer of an encoder");
        if (last_read > i || last_source > i || first_output < i)
          refuse("a path to a result goes round the cut ", node.name);
        last_layer = node.layer;
      }
      last_read = std::max(last_read, last_reader_[i]);
    }
  }

  const ModelCard& card_;
  const Graph& graph_;
  const std::vector<Node>& nodes_;
  std::set<std::string_view> names_;
  std::vector<RowKind> rows_;
  std::vector<std::size_t> last_reader_;  ///< Or the node itself.
};

}  // namespace

void check_graph(const ModelCard& card) {
  GraphCheck(card).run();
}

}  // namespace tercet
