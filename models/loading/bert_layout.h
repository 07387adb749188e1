#pragma once

// What the families that are laid out as BERT is have in common.

#include "models/blocks/encoder.h"
#include "models/loading/family.h"
#include "models/loading/settings.h"

namespace tercet {

/// Where a checkpoint keeps each part. `layer` is followed by the layer's number and a dot.
struct BertNames {
  std::string layer = "encoder.layer.";
  std::string query = "attention.self.query";
  std::string key = "attention.self.key";
  std::string value = "attention.self.value";
  std::string attention_output = "attention.output.dense";
  std::string attention_norm = "attention.output.LayerNorm";
  std::string up = "intermediate.dense";
  std::string down = "output.dense";
  std::string output_norm = "output.LayerNorm";
  std::string head_dense = "classifier.dense";
  std::string head_output = "classifier.out_proj";
};

/// All but the token types.
void read_bert_sizes(const Settings& file, CheckpointConfig& checkpoint, int usual_vocabulary);

/// The embeddings, the layers, and a head for each of the card's tasks.
void build_bert(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint, const BertNames& names,
                const OffsetBias& bias = {});

}  // namespace tercet
