// Finds an encoder's tensors under their Hugging Face names, and folds them as models/encoder.h expects.

#include "core/error.h"
#include "models/loading/architectures.h"
#include "models/tensors.h"

namespace tercet {
namespace {

/// Where an architecture keeps each part. `layer` is followed by the layer's number and a dot.
struct Names {
  std::string layer = "encoder.layer.";
  std::string query = "attention.self.query";
  std::string key = "attention.self.key";
  std::string value = "attention.self.value";
  std::string attention_output = "attention.output.dense";
  std::string attention_norm = "attention.output.LayerNorm";
  std::string up = "intermediate.dense";
  std::string down = "output.dense";
  std::string output_norm = "output.LayerNorm";
  std::string head_dense = "pooler.dense";
  std::string head_output = "classifier";
};

Names names_of(const std::string& architecture) {
  if (architecture == "roberta")
    return {.head_dense = "classifier.dense", .head_output = "classifier.out_proj"};
  if (architecture == "bert") return {};
  return {.layer = "transformer.layer.",
          .query = "attention.q_lin",
          .key = "attention.k_lin",
          .value = "attention.v_lin",
          .attention_output = "attention.out_lin",
          .attention_norm = "sa_layer_norm",
          .up = "ffn.lin1",
          .down = "ffn.lin2",
          .output_norm = "output_layer_norm",
          .head_dense = "pre_classifier"};
}

/// A residual block whose input comes from `norm` and whose last layer is `output`.
void put_residual(Weights& weights, const std::string& block, const Affine& norm, const Affine& output) {
  put_linear(weights, block + ".output", centre_outputs(output));
  weights.defer(block + ".skip.gain", norm.weight);
  weights.defer(block + ".skip.bias", centre_rows(norm.bias));
  weights.defer(block + ".skip.centre", [gain = norm.weight] {
    Weight centre = gain();
    for (float& value : centre.values) value /= static_cast<float>(centre.columns);
    return centre;
  });
}

void put_embeddings(Weights& weights, StoredTensors& file, const CheckpointConfig& checkpoint) {
  const ModelConfig& config = checkpoint.card.config;
  const std::size_t width = config.width;
  const auto table = [&](const char* kind, std::size_t rows) {
    return centre_rows(file.find(concat("embeddings.", kind, "_embeddings.weight"), {rows, width}));
  };
  weights.defer("embeddings.words.weight", table("word", config.vocabulary));

  WeightSource positions =
      some_rows(table("position", checkpoint.position_rows), checkpoint.first_position, config.max_tokens);
  if (config.token_types > 0) {
    weights.defer("embeddings.types.weight", table("token_type", config.token_types));
  } else if (checkpoint.type_rows > 0) {
    positions = [positions, type = table("token_type", checkpoint.type_rows)] {
      Weight sum = positions();
      const Weight first = type();
      for (std::size_t i = 0; i < sum.values.size(); ++i) sum.values[i] += first.values[i % sum.columns];
      return sum;
    };
  }
  weights.defer("embeddings.positions.weight", positions);
}

/// Puts a layer that follows `norm`, and returns the layer's own last norm.
Affine put_layer(Weights& weights, StoredTensors& file, const Names& names, const ModelConfig& config,
                 int layer, const Affine& norm) {
  const std::size_t width = config.width;
  const std::string from = concat(names.layer, layer, ".");
  const std::string attention = layer_name(layer) + ".attention";
  const auto square = [&](const std::string& name) { return file.linear(from + name, width, width); };
  put_linear(weights, attention + ".query",
             after_norm(norm, square(names.query), softmax_factor(config.width / config.heads)));
  put_linear(weights, attention + ".key", after_norm(norm, square(names.key)));
  put_linear(weights, attention + ".value", after_norm(norm, square(names.value)));
  put_residual(weights, attention, norm, square(names.attention_output));

  const Affine middle = file.norm(from + names.attention_norm, width);
  const std::string mlp = layer_name(layer) + ".mlp";
  put_linear(weights, mlp + ".up",
             after_norm(middle, file.linear(from + names.up, config.hidden_width, width)));
  put_residual(weights, mlp, middle, file.linear(from + names.down, width, config.hidden_width));
  return file.norm(from + names.output_norm, width);
}

}  // namespace

Weights find_encoder_weights(StoredTensors& file, const CheckpointConfig& checkpoint) {
  const ModelCard& card = checkpoint.card;
  const Names names = names_of(card.architecture);
  const std::size_t width = card.config.width;
  Weights weights;

  put_embeddings(weights, file, checkpoint);
  Affine norm = file.norm("embeddings.LayerNorm", width);
  for (int layer = 0; layer < card.config.layers; ++layer)
    norm = put_layer(weights, file, names, card.config, layer, norm);

  weights.defer("embed.output.gain", norm.weight);
  weights.defer("embed.output.bias", norm.bias);
  if (const std::size_t kept = card.config.kept_width; kept > 0) {
    weights.defer("embed.kept.weight", [kept, width] {
      Weight first_columns = {kept, width, std::vector<float>(kept * width)};
      for (std::size_t row = 0; row < kept; ++row) first_columns.values[row * width + row] = 1;
      return first_columns;
    });
  }
  if (card.offers(Task::tag)) {
    put_linear(weights, "tag.output", after_norm(norm, file.linear("classifier", card.labels.size(), width)));
  }
  if (card.offers(Task::classify)) {
    put_linear(weights, "classify.dense", after_norm(norm, file.linear(names.head_dense, width, width)));
    put_linear(weights, "classify.output", file.linear(names.head_output, card.labels.size(), width));
  }
  return weights;
}

}  // namespace tercet
