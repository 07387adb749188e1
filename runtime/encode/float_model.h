#pragma once

#include <memory>
#include <string>

#include "core/device.h"
#include "models/model.h"
#include "protocols/clear/reference_engine.h"

namespace tercet {

/// The most tokens in one step of a decoder on the CPU, which bounds the memory of its scores and logits.
inline constexpr std::size_t kCpuStepTokens = 96;

/// A model with its float engine, on the CPU or a GPU.
class FloatModel {
 public:
  /// `automatic` takes a GPU if there is one that can hold the model. `cuda` throws bad_input if not. `model`
  /// must outlive this.
  FloatModel(const Model& model, DeviceChoice device);
  ~FloatModel();

  [[nodiscard]] const ModelCard& card() const;

  /// Thread-safe.
  [[nodiscard]] ReferenceEngine& engine() const;

  /// The most tokens that one step of a decoder should take.
  [[nodiscard]] std::size_t step_tokens() const;

  /// "cpu", or the name of the GPU.
  [[nodiscard]] std::string device() const;

  /// Why `automatic` passed over a GPU that is there. Usually empty.
  [[nodiscard]] const std::string& notice() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Why a GPU with this much free memory cannot run the model; empty if it can.
std::string why_unfit_for_gpu(const ModelCard& card, std::size_t free_bytes);

}  // namespace tercet
