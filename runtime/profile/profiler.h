#pragma once

// Runs a model in cleartext on public text, and watches its attention heads.

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "runtime/encode/float_model.h"

namespace tercet {

/// Of the Euclidean lengths of one head's vectors, over all tokens. The quantiles are within 0.2%.
struct NormSummary {
  double median = 0;
  double high = 0;  ///< The 99th percentile.
  double most = 0;
};

/// A head's output is its mix of values, before the layer's output projection.
inline constexpr std::array<std::string_view, 4> kHeadParts = {"query", "key", "value", "output"};

struct HeadNorms {
  int layer = 0;
  int head = 0;  ///< Of queries. Heads that share keys and values have the same figures for them.
  std::array<NormSummary, kHeadParts.size()> parts;
};

/// A row for each record, or empty where the model has no such result.
struct ClearResults {
  std::vector<float> logits;
  std::vector<float> embeddings;
};

class Profiler {
 public:
  /// `model` must outlive this.
  explicit Profiler(const FloatModel& model);
  ~Profiler();

  /// Throws bad_input as check_batch() does.
  ClearResults run(const TokenBatch& batch);

  /// For all batches so far, layer by layer, without their padding. They are those of the checkpoint's own
  /// projections: the factors that the loader folds into queries are undone.
  [[nodiscard]] std::vector<HeadNorms> norms() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
