// RoBERTa: BERT whose positions begin after the padding token's id.

#include "models/loading/bert_layout.h"

namespace tercet {
namespace {

void read_config(const Settings& file, CheckpointConfig& checkpoint) {
  read_bert_sizes(file, checkpoint, 50265);
  checkpoint.type_rows = file.get<int>("type_vocab_size", 2);
  checkpoint.card.unplaced_id = file.get<int>("pad_token_id", 1);
}

void build(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) {
  build_bert(net, file, checkpoint, {});
}

}  // namespace

ModelFamily roberta_family() {
  return {.name = "roberta",
          .tensor_prefix = "roberta.",
          .tokenizer_class = "RobertaTokenizer",
          .read_config = read_config,
          .build = build};
}

}  // namespace tercet
