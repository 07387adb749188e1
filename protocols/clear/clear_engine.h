#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "protocols/clear/clear_weights.h"
#include "protocols/clear/reference_engine.h"

namespace tercet {

template <class Number>
struct ClearCache final : SequenceCache {
  /// One row a slot.
  struct Layer {
    ClearTensor<Number> keys;
    ClearTensor<Number> values;
  };

  std::map<std::size_t, Layer> layers;
};

/// The reference engine on the CPU.
///
/// With `float` it ignores the plan. With `std::int64_t` it keeps every tensor in the plan's format,
/// rounds to nearest where a secure engine rounds, evaluates non-linear functions exactly before rounding
/// them, and throws `internal` if any value leaves its format.
template <class Number>
class CleartextEngine final : public ReferenceEngine {
 public:
  explicit CleartextEngine(ClearWeights<Number>& weights)
      : weights_(weights), arithmetic_(weights.arithmetic()) {}

  [[nodiscard]] Inputs input(const TokenBatch& batch) const override;
  [[nodiscard]] Value input(std::span<const std::int32_t> ids) const override;
  [[nodiscard]] Value input(const Shape& shape, std::span<const float> numbers) const override;
  [[nodiscard]] std::vector<float> output(const Value& x) const override;
  [[nodiscard]] std::unique_ptr<SequenceCache> new_cache() const override;

  Value embed(const Value& ids, const std::string& name) override;
  Value positions(const Value& ids, const std::string& name) override;
  Value linear(const Value& x, const std::string& name) override;
  Value scale(const Value& x, const std::string& name) override;
  Value add(const Value& a, const Value& b, const std::string& name) override;
  Value norm(const Value& x, const NormOptions& options, const std::string& name) override;
  Value activate(const Value& x, Activation activation, const std::string& name) override;
  Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options,
                  const std::string& name) override;
  Value first_token(const Value& x) override;
  Value mean(const Value& x, const Value& present, std::size_t first, const std::string& name) override;
  Value clear_padding(const Value& x, const Value& present, const std::string& name) override;
  Value finish(const Value& x, const std::string& name) override;

  Value multiply(const Value& a, const Value& b, const std::string& name) override;
  Value rotate(const Value& x, const Rotation& rotation, std::span<const Stretch> stretches,
               const std::string& name) override;
  Value causal_attention(const Value& q, const Value& k, const Value& v, const CausalOptions& options,
                         const std::string& name) override;
  Value take_tokens(const Value& x, std::span<const std::size_t> tokens) override;

 private:
  using Tensor = ClearTensor<Number>;

  [[nodiscard]] Value result(const Shape& shape, Tensor x, const std::string& name) const;
  [[nodiscard]] Value gather_rows(const Shape& shape, const std::vector<int>& rows,
                                  const std::string& name) const;

  ClearWeights<Number>& weights_;
  ClearArithmetic<Number> arithmetic_;
};

}  // namespace tercet
