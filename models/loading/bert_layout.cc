#include "models/loading/bert_layout.h"

namespace tercet {

void read_bert_sizes(const Settings& file, CheckpointConfig& checkpoint, int usual_vocabulary) {
  ModelConfig& config = checkpoint.card.config;
  config.vocabulary = file.get<int>("vocab_size", usual_vocabulary);
  config.width = file.get<int>("hidden_size", 768);
  config.layers = file.get<int>("num_hidden_layers", 12);
  config.heads = file.get<int>("num_attention_heads", 12);
  config.hidden_width = file.get<int>("intermediate_size", 3072);
  config.norm_epsilon = file.get<double>("layer_norm_eps", 1e-12);
  config.activation = file.activation("hidden_act", "gelu");
  checkpoint.position_rows = file.get<int>("max_position_embeddings", 512);
}

void build_bert(Network& net, StoredTensors& file, const CheckpointConfig& checkpoint, const BertNames& names,
                const OffsetBias& bias) {
  const ModelCard& card = checkpoint.card;
  const std::size_t width = card.config.width;
  const std::size_t hidden = card.config.hidden_width;
  const auto table = [&](const char* kind, std::size_t rows) {
    return rows == 0 ? nullptr : file.find(concat("embeddings.", kind, "_embeddings.weight"), {rows, width});
  };
  Normed x = encoder_embeddings(
      net, {table("word", card.config.vocabulary),
            some_rows(table("position", checkpoint.position_rows), checkpoint.first_position,
                      card.config.max_tokens),
            table("token_type", checkpoint.type_rows), file.norm("embeddings.LayerNorm", width)});

  while (net.next_layer()) {
    const std::string layer = concat(names.layer, net.layer(), ".");
    const auto square = [&](const std::string& name) { return file.linear(layer + name, width, width); };
    const Projections projections = {square(names.query), square(names.key), square(names.value),
                                     square(names.attention_output)};
    x = self_attention(net, x, projections, file.norm(layer + names.attention_norm, width), bias);
    const Affine up = file.linear(layer + names.up, hidden, width);
    const Affine down = file.linear(layer + names.down, width, hidden);
    x = feed_forward(net, x, up, down, file.norm(layer + names.output_norm, width));
  }

  embedding_head(net, x);
  if (card.offers(Task::tag)) tagging_head(net, x, file.linear("classifier", card.labels.size(), width));
  if (card.offers(Task::classify)) {
    const Affine dense = file.linear(names.head_dense, width, width);
    classifying_head(net, x, dense, file.linear(names.head_output, card.labels.size(), width));
  }
}

}  // namespace tercet
