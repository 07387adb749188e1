#pragma once

// The blocks of decoders that apply a norm before each branch, as GPT-2 and Llama do.
//
// The graph's norm is RMSNorm with no gain, which is folded into the layers after it. A family with LayerNorm
// centres all that it adds to the residual.

#include "models/blocks/network.h"

namespace tercet {

/// Without a gate, it is down(activation(up(x))).
struct Mlp {
  Affine gate;
  Affine up;
  Affine down;
};

/// `positions` is empty where the card has a rotation.
Ref decoder_embeddings(Network& net, const WeightSource& words, const WeightSource& positions = nullptr);

/// x + attention(norm(x)).
Ref causal_attention(Network& net, Ref x, const Affine& norm, const Projections& weights);

/// The same from queries, keys and values, which it rotates if the card says so. The queries must carry
/// softmax_factor().
Ref add_attention(Network& net, Ref x, Ref q, Ref k, Ref v, const Affine& output);

/// x + mlp(norm(x)). In the last layer it is of the wanted tokens alone, since every cache is written by
/// then.
Ref mlp(Network& net, Ref x, const Affine& norm, const Mlp& weights);

void logits(Network& net, Ref x, const Affine& norm, const Affine& output);

}  // namespace tercet
