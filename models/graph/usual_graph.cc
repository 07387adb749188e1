#include "models/graph/usual_graph.h"

#include "models/blocks/decoder.h"
#include "models/blocks/encoder.h"

namespace tercet {
namespace {

Weight never_read() {
  return {};
}

/// Only its shape counts.
Affine affine(std::size_t outputs, bool bias = true) {
  return {never_read, bias ? never_read : nullptr, outputs};
}

void build_encoder(Network& net) {
  const ModelCard& card = net.card();
  const Affine square = affine(card.config.width);
  Normed x = encoder_embeddings(
      net, {never_read, never_read, card.config.token_types > 0 ? never_read : nullptr, square});
  while (net.next_layer()) {
    x = self_attention(net, x, {square, square, square, square}, square);
    x = feed_forward(net, x, affine(card.config.hidden_width), square, square);
  }
  // The plan is made before an owner withholds any task.
  const auto has = [&](Task task) {
    return card.offers(task) || card.plan.tensors.contains(output_name(task));
  };
  embedding_head(net, x);
  if (has(Task::tag)) tagging_head(net, x, affine(card.labels.size()));
  if (has(Task::classify)) classifying_head(net, x, square, affine(card.labels.size()));
}

void build_decoder(Network& net, const DecoderConfig& decoder) {
  const ModelConfig& config = net.card().config;
  const std::size_t head_width = decoder.head_width;
  const Affine gain = affine(config.width, false);
  const Affine keys = affine(decoder.key_heads * head_width, decoder.query_key_value_bias);
  const Affine up = affine(config.hidden_width, decoder.mlp_bias);
  Ref x = decoder_embeddings(net, never_read, decoder.rotation ? nullptr : never_read);
  while (net.next_layer()) {
    x = causal_attention(net, x, gain,
                         {affine(config.heads * head_width, decoder.query_key_value_bias), keys, keys,
                          affine(config.width, decoder.attention_output_bias)});
    x = mlp(net, x, gain, {decoder.gated ? up : Affine(), up, affine(config.width, decoder.mlp_bias)});
  }
  logits(net, x, gain, affine(config.vocabulary, decoder.logit_bias));
}

}  // namespace

std::shared_ptr<const Graph> usual_graph(const ModelCard& card) {
  Network net(card);
  card.decoder ? build_decoder(net, *card.decoder) : build_encoder(net);
  return net.graph();
}

}  // namespace tercet
