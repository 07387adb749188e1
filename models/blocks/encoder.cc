#include "models/blocks/encoder.h"

#include <numbers>

namespace tercet {
namespace {

/// `source` with every value changed by `change`.
template <class Change>
WeightSource each_value(const WeightSource& source, Change change) {
  return [source, change] {
    Weight weight = source();
    for (float& value : weight.values) value = change(value);
    return weight;
  };
}

WeightSource plus_first_row(const WeightSource& rows, const WeightSource& other) {
  return [rows, other] {
    Weight sum = rows();
    const Weight first = other();
    for (std::size_t i = 0; i < sum.values.size(); ++i) sum.values[i] += first.values[i % sum.columns];
    return sum;
  };
}

WeightSource first_columns(std::size_t kept, std::size_t width) {
  return [kept, width] {
    Weight matrix = {kept, width, std::vector<float>(kept * width)};
    for (std::size_t row = 0; row < kept; ++row) matrix.values[row * width + row] = 1;
    return matrix;
  };
}

/// x + output(hidden), centred.
Ref residual(Network& net, const Normed& x, Ref hidden, const std::string& block, const Affine& output) {
  const Ref branch = net.linear(hidden, block + ".output", centre_outputs(output));
  const auto width = static_cast<float>(net.card().config.width);
  const Ref skip = net.scale(x.rows, block + ".skip", {x.norm.weight, centre_rows(x.norm.bias)},
                             each_value(x.norm.weight, [width](float gain) { return gain / width; }));
  return net.add(skip, branch, block + ".sum");
}

}  // namespace

Normed encoder_embeddings(Network& net, const EmbeddingTables& tables) {
  const bool typed = net.card().config.token_types > 0;
  WeightSource positions = centre_rows(tables.positions);
  if (tables.types && !typed) positions = plus_first_row(positions, centre_rows(tables.types));
  const Ref words = net.look_up(Op::words, kWordsName, centre_rows(tables.words));
  Ref x = net.add(words, net.look_up(Op::positions, "embeddings.positions", positions), "embeddings.placed");
  if (typed)
    x = net.add(x, net.look_up(Op::types, kTypesName, centre_rows(tables.types)), "embeddings.typed");
  return {net.norm(x, "embeddings.norm"), tables.norm};
}

Normed self_attention(Network& net, const Normed& x, const Projections& weights, const Affine& norm,
                      const OffsetBias& bias) {
  const ModelConfig& config = net.card().config;
  const Ref q = net.linear(x, "attention.query", weights.query, softmax_factor(config.width / config.heads));
  const Ref k = net.linear(x, "attention.key", weights.key);
  const Ref v = net.linear(x, "attention.value", weights.value);
  const Ref context =
      net.put({.op = Op::attention, .name = "attention.context", .reach = bias.reach}, {q, k, v});
  if (bias.table)
    net.give(context, ".bias",
             each_value(bias.table, [](float value) { return value * std::numbers::log2e_v<float>; }));
  return {net.norm(residual(net, x, context, "attention", weights.output), "attention.norm", {.cut = true}),
          norm};
}

Normed feed_forward(Network& net, const Normed& x, const Affine& up, const Affine& down, const Affine& norm) {
  const Ref hidden = net.activate(net.linear(x, "mlp.up", up), "mlp.hidden", net.card().config.activation);
  return {net.norm(residual(net, x, hidden, "mlp", down), "mlp.norm"), norm};
}

void embedding_head(Network& net, const Normed& x) {
  const ModelConfig& config = net.card().config;
  const Ref pooled = net.put(
      config.pooling == Pooling::first ? Node{Op::first_token, "embed.first"} : Node{Op::mean, "embed.mean"},
      {x.rows});
  Ref y = net.scale(pooled, "embed.output", x.norm);
  if (config.normalize) y = net.put({.op = Op::norm, .name = "embed.unit", .unit = true}, {y});
  if (const std::size_t kept = config.kept_width; kept > 0)
    y = net.linear(y, "embed.kept", {first_columns(kept, config.width), nullptr, kept});
  net.finish(y, Task::embed);
}

void tagging_head(Network& net, const Normed& x, const Affine& output) {
  net.finish(net.put({Op::clear_padding, "tag.cleared"}, {net.linear(x, "tag.output", output)}), Task::tag);
}

void classifying_head(Network& net, const Normed& x, const Affine& dense, const Affine& output) {
  const Normed first = {net.put({Op::first_token, "classify.first"}, {x.rows}), x.norm};
  const Ref hidden = net.activate(net.linear(first, "classify.dense", dense), "classify.hidden",
                                  net.card().config.head_activation);
  net.finish(net.linear(hidden, "classify.output", output), Task::classify);
}

}  // namespace tercet
