#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace tercet {

/// A cleartext weight, row-major. A linear layer has one row an output; a vector is one row.
struct Weight {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<float> values;

  [[nodiscard]] std::span<float> row(std::size_t index) {
    return std::span(values).subspan(index * columns, columns);
  }
  [[nodiscard]] std::span<const float> row(std::size_t index) const {
    return std::span(values).subspan(index * columns, columns);
  }
};

/// Calls `visit` with the index of each row, on several threads if the weight is large.
void for_each_row(const Weight& weight, const std::function<void(std::size_t)>& visit);

float largest_magnitude(std::span<const float> values);

/// How a weight is read: multiplied as a matrix, indexed by secret ids, or word by word.
enum class WeightUse { matrix, table, plain };

/// Whether a model's weights are shared, or given to every party as they are.
enum class WeightKind { secret, published };

/// Reads or computes a weight, which is the same on every call. Safe to call from several threads.
using WeightSource = std::function<Weight()>;

/// A model's weights by name. Each is held in memory, or deferred: made anew whenever it is read.
class Weights {
 public:
  void defer(const std::string& name, WeightSource source) { entries_[name] = std::move(source); }
  void hold_all();

  /// From now on, the weight is what `change` makes of it.
  void change(const std::string& name, const std::function<void(Weight&)>& change);

  [[nodiscard]] bool contains(const std::string& name) const { return entries_.contains(name); }

  /// The result must not outlive this object. A deferred weight takes memory only while the result lasts.
  [[nodiscard]] std::shared_ptr<const Weight> read(const std::string& name) const;

  /// Null for a weight that is held or absent.
  [[nodiscard]] const WeightSource* source(const std::string& name) const;

  /// These hold the weight from now on, so that it can be changed. The second adds it if need be.
  Weight& at(const std::string& name);
  Weight& operator[](const std::string& name);

 private:
  std::map<std::string, std::variant<Weight, WeightSource>> entries_;
};

}  // namespace tercet
