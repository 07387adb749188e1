// BERT, and the models that keep its layout, such as MiniLM.

#include "models/loading/bert_layout.h"

namespace tercet {
namespace {

void read_config(const Settings& file, CheckpointConfig& checkpoint) {
  read_bert_sizes(file, checkpoint, 30522);
  checkpoint.type_rows = file.get<int>("type_vocab_size", 2);
}

void build(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) {
  build_bert(net, file, checkpoint, {.head_dense = "pooler.dense", .head_output = "classifier"});
}

}  // namespace

ModelFamily bert_family() {
  return {.name = "bert",
          .tensor_prefix = "bert.",
          .tokenizer_class = "BertTokenizer",
          .read_config = read_config,
          .build = build};
}

}  // namespace tercet
