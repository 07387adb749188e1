#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/device.h"
#include "models/model.h"
#include "runtime/generate/sequence.h"

namespace tercet {

enum class ClearEngine { floating, fixed, exact };

/// Runs a model with no privacy. `fixed` throws `internal`, naming the tensor, if a value leaves its range.
/// `exact` gives the bits of the exact secure engines, for a prompt that is padded as theirs is.
/// It keeps each weight from its first use on: 4 bytes a value for `floating`, and up to 8 for the others.
class ClearModel {
 public:
  /// Only `floating` runs on a GPU. FloatModel says how `device` is chosen.
  ClearModel(std::shared_ptr<const Model> model, ClearEngine engine, DeviceChoice device = DeviceChoice::cpu);
  ~ClearModel();

  /// As FloatModel's.
  [[nodiscard]] std::string device() const;
  [[nodiscard]] std::string notice() const;

  /// outputs_per_record() numbers for each record: an embedding, logits, or [tokens, labels] logits with
  /// zeros for the padding.
  [[nodiscard]] std::vector<float> run(Task task, const TokenBatch& batch) const;

  /// A decoder's tasks. The logits are those of the prompt's own tokens, with no padding. A reply also ends
  /// once the context is full.
  void generate(const Prompt& prompt, const TokenSink& sink) const;
  void score(const Prompt& prompt, const LogitSink& sink) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
