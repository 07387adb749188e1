#include "models/blocks/decoder.h"
#include "models/tensors.h"

namespace tercet {
namespace {

Ref rotated(Network& net, Ref x) {
  if (!decoder_of(net.card()).rotation) return x;
  const std::string& name = net.node(x).name;
  return net.put({Op::rotate, name.substr(layer_name(net.layer()).size() + 1) + ".rotated"}, {x});
}

}  // namespace

Ref decoder_embeddings(Network& net, const WeightSource& words, const WeightSource& positions) {
  const Ref x = net.look_up(Op::words, kWordsName, words);
  return positions
             ? net.add(x, net.look_up(Op::slots, "embeddings.positions", positions), "embeddings.placed")
             : x;
}

Ref causal_attention(Network& net, Ref x, const Affine& norm, const Projections& weights) {
  const Normed input = {net.norm(x, "attention.norm"), norm};
  const Ref q =
      net.linear(input, "attention.query", weights.query, softmax_factor(decoder_of(net.card()).head_width));
  const Ref k = net.linear(input, "attention.key", weights.key);
  return add_attention(net, x, q, k, net.linear(input, "attention.value", weights.value), weights.output);
}

Ref add_attention(Network& net, Ref x, Ref q, Ref k, Ref v, const Affine& output) {
  const Ref context = net.put({Op::attention, "attention.context"}, {rotated(net, q), rotated(net, k), v});
  return net.add(x, net.linear(context, "attention.output", output), "attention.sum");
}

Ref mlp(Network& net, Ref x, const Affine& norm, const Mlp& weights) {
  const ModelConfig& config = net.card().config;
  if (net.layer() + 1 == config.layers) x = net.put({Op::wanted_tokens, "wanted"}, {x});
  const Normed input = {net.norm(x, "mlp.norm"), norm};
  const bool gated = weights.gate.weight != nullptr;
  Ref hidden = net.activate(
      gated ? net.linear(input, "mlp.gate", weights.gate) : net.linear(input, "mlp.up", weights.up),
      "mlp.hidden", config.activation);
  if (gated) hidden = net.put({Op::multiply, "mlp.gated"}, {hidden, net.linear(input, "mlp.up", weights.up)});
  return net.add(x, net.linear(hidden, "mlp.output", weights.down), "mlp.sum");
}

void logits(Network& net, Ref x, const Affine& norm, const Affine& output) {
  net.finish(net.linear({net.norm(x, "final.norm"), norm}, output_name(Task::generate), output), Task::score);
}

}  // namespace tercet
