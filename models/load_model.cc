// Reads an encoder's tensors under their Hugging Face names, and folds them as models/encoder.h expects.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/error.h"
#include "models/checkpoint_config.h"
#include "models/encoder.h"
#include "models/model.h"
#include "models/safetensors.h"
#include "models/tokenizer/tokenizer.h"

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

/// A linear layer, or a LayerNorm with its gain as `weight`.
struct Affine {
  Weight weight;
  Weight bias;
};

class Checkpoint {
 public:
  Checkpoint(const std::filesystem::path& folder, const std::string& architecture)
      : folder_(folder), file_(folder) {
    for (const std::string& stored : file_.names()) {
      std::string name =
          stored.starts_with(architecture + ".") ? stored.substr(architecture.size() + 1) : stored;
      if (name.ends_with(".gamma")) name = name.substr(0, name.size() - 5) + "weight";
      if (name.ends_with(".beta")) name = name.substr(0, name.size() - 4) + "bias";
      stored_names_[name] = stored;
    }
  }

  /// `shape` has one or two sizes.
  [[nodiscard]] Weight read(const std::string& name, const std::vector<std::size_t>& shape) const {
    const auto found = stored_names_.find(name);
    if (found == stored_names_.end()) {
      fail(ErrorKind::bad_input, "the checkpoint in ", folder_.string(), " has no tensor ", name,
           ", which its config.json calls for");
    }
    if (const auto stored = file_.shape(found->second); stored != shape) {
      fail(ErrorKind::bad_input, "the tensor ", found->second, " in ", folder_.string(), " has shape ",
           describe(stored), ", but config.json implies ", describe(shape));
    }
    return {shape.size() == 2 ? shape.front() : 1, shape.back(), file_.read(found->second)};
  }

  [[nodiscard]] Affine linear(const std::string& name, std::size_t outputs, std::size_t inputs) const {
    return {read(name + ".weight", {outputs, inputs}), read(name + ".bias", {outputs})};
  }

  [[nodiscard]] Affine norm(const std::string& name, std::size_t width) const {
    return {read(name + ".weight", {width}), read(name + ".bias", {width})};
  }

 private:
  static std::string describe(const std::vector<std::size_t>& shape) {
    std::string text;
    for (const std::size_t size : shape) text += concat(text.empty() ? "" : ", ", size);
    return "[" + text + "]";
  }

  std::filesystem::path folder_;
  Safetensors file_;
  std::map<std::string, std::string> stored_names_;
};

/// Subtracts each row's mean from it.
Weight centre_rows(Weight weight) {
  for (auto row = weight.values.begin(); row != weight.values.end(); row += weight.columns) {
    const double mean = std::accumulate(row, row + weight.columns, 0.0) / weight.columns;
    std::for_each(row, row + weight.columns, [&](float& value) { value = static_cast<float>(value - mean); });
  }
  return weight;
}

/// The layer whose outputs are those of `layer` less their mean.
Affine centre_outputs(Affine layer) {
  Weight& matrix = layer.weight;
  std::vector<double> means(matrix.columns);
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (std::size_t j = 0; j < matrix.columns; ++j) means[j] += matrix.values[row * matrix.columns + j];
  }
  for (double& mean : means) mean /= matrix.rows;
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    for (std::size_t j = 0; j < matrix.columns; ++j) matrix.values[row * matrix.columns + j] -= means[j];
  }
  return {std::move(matrix), centre_rows(std::move(layer.bias))};
}

/// The layer that applies a norm's gain and bias, then `layer`, then `factor`.
Affine after_norm(const Affine& norm, Affine layer, double factor = 1) {
  for (std::size_t row = 0; row < layer.weight.rows; ++row) {
    double bias = layer.bias.values[row];
    for (std::size_t j = 0; j < layer.weight.columns; ++j) {
      float& value = layer.weight.values[row * layer.weight.columns + j];
      bias += double{value} * norm.bias.values[j];
      value = static_cast<float>(value * factor * norm.weight.values[j]);
    }
    layer.bias.values[row] = static_cast<float>(bias * factor);
  }
  return layer;
}

void put_linear(Weights& weights, const std::string& name, Affine layer) {
  weights[name + ".weight"] = std::move(layer.weight);
  weights[name + ".bias"] = std::move(layer.bias);
}

/// A residual block whose input comes from `norm` and whose last layer is `output`.
void put_residual(Weights& weights, const std::string& block, const Affine& norm, Affine output) {
  put_linear(weights, block + ".output", centre_outputs(std::move(output)));
  weights[block + ".skip.gain"] = norm.weight;
  weights[block + ".skip.bias"] = centre_rows(norm.bias);
  Weight& centre = weights[block + ".skip.centre"] = norm.weight;
  for (float& value : centre.values) value /= static_cast<float>(centre.columns);
}

void put_embeddings(Weights& weights, const Checkpoint& file, const CheckpointConfig& checkpoint) {
  const ModelConfig& config = checkpoint.card.config;
  const std::size_t width = config.width;
  const auto table = [&](const char* kind, std::size_t rows) {
    return centre_rows(file.read(concat("embeddings.", kind, "_embeddings.weight"), {rows, width}));
  };
  weights["embeddings.words.weight"] = table("word", config.vocabulary);

  const Weight all = table("position", checkpoint.position_rows);
  const auto first = all.values.begin() + checkpoint.first_position * width;
  Weight positions = {
      static_cast<std::size_t>(config.max_tokens), width, {first, first + config.max_tokens * width}};
  if (config.token_types > 0) {
    weights["embeddings.types.weight"] = table("token_type", config.token_types);
  } else if (checkpoint.type_rows == 1) {
    const Weight only = table("token_type", 1);
    for (std::size_t i = 0; i < positions.values.size(); ++i) positions.values[i] += only.values[i % width];
  }
  weights["embeddings.positions.weight"] = std::move(positions);
}

/// Puts a layer that follows `norm`, and returns the layer's own last norm.
Affine put_layer(Weights& weights, const Checkpoint& file, const Names& names, const ModelConfig& config,
                 int layer, const Affine& norm) {
  const std::size_t width = config.width;
  const std::string from = concat(names.layer, layer, ".");
  const std::string attention = layer_name(layer) + ".attention";
  const auto square = [&](const std::string& name) { return file.linear(from + name, width, width); };
  const double softmax_factor = std::numbers::log2e / std::sqrt(config.width / config.heads);
  put_linear(weights, attention + ".query", after_norm(norm, square(names.query), softmax_factor));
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

ModelCard read_card(const std::filesystem::path& folder) {
  ModelCard card = read_checkpoint_config(folder).card;
  card.tokenizer_files = read_tokenizer_files(folder);
  return card;
}

Model load_model(const std::filesystem::path& folder) {
  const CheckpointConfig checkpoint = read_checkpoint_config(folder);
  Model model = {checkpoint.card, {}};
  auto& [card, weights] = model;
  const Checkpoint file(folder, card.architecture);
  card.tokenizer_files = read_tokenizer_files(folder);
  const Names names = names_of(card.architecture);
  const std::size_t width = card.config.width;

  put_embeddings(weights, file, checkpoint);
  Affine norm = file.norm("embeddings.LayerNorm", width);
  for (int layer = 0; layer < card.config.layers; ++layer)
    norm = put_layer(weights, file, names, card.config, layer, norm);

  weights["embed.output.gain"] = norm.weight;
  weights["embed.output.bias"] = norm.bias;
  if (card.offers(Task::tag)) {
    put_linear(weights, "tag.output", after_norm(norm, file.linear("classifier", card.labels.size(), width)));
  }
  if (card.offers(Task::classify)) {
    put_linear(weights, "classify.dense", after_norm(norm, file.linear(names.head_dense, width, width)));
    put_linear(weights, "classify.output", file.linear(names.head_output, card.labels.size(), width));
  }
  return model;
}

}  // namespace tercet
