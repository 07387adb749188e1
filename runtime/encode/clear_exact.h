#pragma once

#include "models/model.h"
#include "protocols/backend.h"
#include "runtime/generate/sequence.h"

namespace tercet {

/// ClearModel's `exact` engine: the code of the exact secure engines, on cleartext.
class ClearExactModel {
 public:
  explicit ClearExactModel(const Model& model);

  [[nodiscard]] std::vector<float> run(Task task, const TokenBatch& batch) const;
  void generate(const Prompt& prompt, const TokenSink& sink) const;
  void score(const Prompt& prompt, const LogitSink& sink) const;

 private:
  void each_result(const Prompt& prompt,
                   const std::function<bool(const std::array<ResultShare, 3>&)>& take) const;

  const ModelCard& card_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<LoadedModel> loaded_;
};

}  // namespace tercet
