#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "protocols/clear/arithmetic.h"
#include "protocols/scaled_columns.h"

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
    return once(matrices_, name, [&] { return pack(name); });
  }

 private:
  template <class Kept>
  struct Entry {
    std::mutex making;
    std::optional<Kept> kept;
  };

  template <class Kept, class Make>
  const Kept& once(std::map<std::string, Entry<Kept>>& entries, const std::string& name, const Make& make) {
    std::unique_lock finding(mutex_);
    Entry<Kept>& entry = entries[name];
    finding.unlock();
    const std::lock_guard lock(entry.making);
    return entry.kept ? *entry.kept : entry.kept.emplace(make());
  }

  [[nodiscard]] ClearMatrix<Number> pack(const std::string& name) const {
    if constexpr (kFixed<Number>) {
      std::shared_ptr<const Weight> weight = weights_.read(name);
      const std::size_t depth = weight->columns;
      const ClearTensor<Number> converted = convert(*weight, name);
      weight.reset();
      return arithmetic_.pack(converted.numbers, converted.fraction, depth);
    } else {
      // Without its gain, a matrix that was stored in 16 bits still fits them.
      const ScaledColumns* scaled = ScaledColumns::find(weights_, name);
      const auto weight =
          scaled != nullptr ? std::make_shared<const Weight>(scaled->matrix()) : weights_.read(name);
      ClearMatrix<float> matrix = arithmetic_.pack(weight->values, 0, weight->columns);
      if (scaled != nullptr) {
        matrix.column_factors = scaled->gain().values;
        for (float& each : matrix.column_factors) each = static_cast<float>(each * scaled->factor);
      }
      return matrix;
    }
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
  std::map<std::string, Entry<std::shared_ptr<const Weight>>> tables_;
  std::map<std::string, Entry<ClearTensor<Number>>> vectors_;
  std::map<std::string, Entry<ClearMatrix<Number>>> matrices_;
};

}  // namespace tercet
