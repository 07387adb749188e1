#pragma once

// The blocks of encoders that apply a LayerNorm after each residual, as BERT does.
//
// A norm's gain and bias are folded into the layers after it, and its centring into the layers before it. So
// the graph's norm only rescales rows, and a residual applies the gain itself.

#include "models/blocks/network.h"

namespace tercet {

struct EmbeddingTables {
  WeightSource words;
  WeightSource positions;  ///< From the first token's row on.
  WeightSource types;      ///< If the model has any. Where the card takes no type ids, the first row counts.
  Affine norm;
};

/// What is added to each head's scores, by how far a key lies after its query: [heads, 2 · reach + 1].
struct OffsetBias {
  WeightSource table;
  std::size_t reach = 0;
};

Normed encoder_embeddings(Network& net, const EmbeddingTables& tables);

/// norm(x + attention(x)), which is the layer's cut.
Normed self_attention(Network& net, const Normed& x, const Projections& weights, const Affine& norm,
                      const OffsetBias& bias = {});

/// norm(x + down(activation(up(x)))).
Normed feed_forward(Network& net, const Normed& x, const Affine& up, const Affine& down, const Affine& norm);

void embedding_head(Network& net, const Normed& x);
void tagging_head(Network& net, const Normed& x, const Affine& output);
void classifying_head(Network& net, const Normed& x, const Affine& dense, const Affine& output);

}  // namespace tercet
