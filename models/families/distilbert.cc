// DistilBERT: BERT with no token types, and with other names.

#include "models/loading/bert_layout.h"

namespace tercet {
namespace {

void read_config(const Settings& file, CheckpointConfig& checkpoint) {
  ModelConfig& config = checkpoint.card.config;
  config.vocabulary = file.get<int>("vocab_size", 30522);
  config.width = file.size("hidden_size", "dim", 768);
  config.layers = file.size("num_hidden_layers", "n_layers", 6);
  config.heads = file.size("num_attention_heads", "n_heads", 12);
  config.hidden_width = file.get<int>("hidden_dim", 3072);
  config.norm_epsilon = 1e-12;
  config.activation = file.activation("activation", "gelu");
  config.head_activation = Activation::relu;
  checkpoint.position_rows = file.get<int>("max_position_embeddings", 512);
}

void build(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint) {
  build_bert(net, file, checkpoint,
             {.layer = "transformer.layer.",
              .query = "attention.q_lin",
              .key = "attention.k_lin",
              .value = "attention.v_lin",
              .attention_output = "attention.out_lin",
              .attention_norm = "sa_layer_norm",
              .up = "ffn.lin1",
              .down = "ffn.lin2",
              .output_norm = "output_layer_norm",
              .head_dense = "pre_classifier",
              .head_output = "classifier"});
}

}  // namespace

ModelFamily distilbert_family() {
  return {.name = "distilbert",
          .tensor_prefix = "distilbert.",
          .tokenizer_class = "DistilBertTokenizer",
          .read_config = read_config,
          .build = build};
}

}  // namespace tercet
