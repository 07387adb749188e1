#pragma once

#include <cstdint>
#include <vector>

#include "core/thread_pool.h"
#include "protocols/engine.h"
#include "protocols/plan.h"
#include "protocols/weights.h"

namespace tercet {

/// A reference engine with no privacy.
///
/// With `float` it ignores the plan. With `std::int64_t` it keeps every tensor in the plan's format,
/// rounds to nearest where a secure engine rounds, evaluates non-linear functions exactly before rounding
/// them, and throws `internal` if any value leaves its format.
template <class Number>
class CleartextEngine final : public Engine {
 public:
  CleartextEngine(const Weights& weights, const NumberPlan& plan, ThreadPool& threads)
      : weights_(weights), plan_(plan), threads_(threads) {}

  [[nodiscard]] Inputs input(const TokenBatch& batch) const;
  [[nodiscard]] std::vector<float> output(const Value& finished) const;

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
  Value mean(const Value& x, const Value& present, const std::string& name) override;
  Value clear_padding(const Value& x, const Value& present, const std::string& name) override;
  Value finish(const Value& x, const std::string& name) override;

 private:
  struct Tensor;

  [[nodiscard]] Tensor weight(const std::string& name) const;
  [[nodiscard]] Tensor zeros(std::size_t size, const std::string& name) const;
  [[nodiscard]] Tensor in_format(Tensor x, const std::string& name) const;
  [[nodiscard]] Value result(const Shape& shape, Tensor x, const std::string& name) const;
  [[nodiscard]] Value gather_rows(const Shape& shape, const std::vector<int>& rows,
                                  const std::string& name) const;
  [[nodiscard]] Tensor multiply(const Tensor& left, const Tensor& right, std::size_t depth) const;

  const Weights& weights_;
  const NumberPlan& plan_;
  ThreadPool& threads_;
};

using FloatEngine = CleartextEngine<float>;
using FixedEngine = CleartextEngine<std::int64_t>;

}  // namespace tercet
