#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "protocols/clear/arithmetic.h"
#include "protocols/weights.h"

namespace tercet {

/// A model's weights as a reference engine uses them. Each is read and converted once, when it is first
/// needed. Safe to use from several threads.
template <class Number>
class ClearWeights {
 public:
  ClearWeights(const Weights& weights, ClearArithmetic<Number> arithmetic)
      : weights_(weights), arithmetic_(arithmetic) {}

  [[nodiscard]] const ClearArithmetic<Number>& arithmetic() const { return arithmetic_; }
  [[nodiscard]] bool contains(const std::string& name) const { return weights_.contains(name); }

  /// Not converted, since a request reads few of its rows.
  const Weight& table(const std::string& name) {
    return *once(tables_, name, [&] { return weights_.read(name); });
  }

  const ClearTensor<Number>& vector(const std::string& name) {
    return once(vectors_, name, [&] { return convert(*weights_.read(name), name); });
  }

  const ClearMatrix<Number>& matrix(const std::string& name) {
    return once(matrices_, name, [&] {
      std::shared_ptr<const Weight> weight = weights_.read(name);
      const std::size_t depth = weight->columns;
      const ClearTensor<Number> converted = convert(*weight, name);
      weight.reset();
      return arithmetic_.pack(converted, depth);
    });
  }

 private:
  template <class Kept, class Make>
  const Kept& once(std::map<std::string, Kept>& kept, const std::string& name, const Make& make) {
    const std::lock_guard lock(mutex_);
    const auto found = kept.find(name);
    return found != kept.end() ? found->second : kept.emplace(name, make()).first->second;
  }

  [[nodiscard]] ClearTensor<Number> convert(const Weight& weight, const std::string& name) const {
    ClearTensor<Number> tensor = {std::vector<Number>(weight.values.size()),
                                  kFixed<Number> ? arithmetic_.plan.weight(name).fraction : 0};
    for (std::size_t i = 0; i < weight.values.size(); ++i) tensor.set(i, weight.values[i]);
    return tensor;
  }

  const Weights& weights_;
  ClearArithmetic<Number> arithmetic_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Weight>> tables_;
  std::map<std::string, ClearTensor<Number>> vectors_;
  std::map<std::string, ClearMatrix<Number>> matrices_;
};

}  // namespace tercet
