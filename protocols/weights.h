#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace tercet {

/// A cleartext weight, row-major. A linear layer has one row an output; a vector is one row.
struct Weight {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<float> values;
};

/// How a weight is read: multiplied as a matrix, indexed by secret ids, or word by word.
enum class WeightUse { matrix, table, plain };

/// Reads or computes a weight, which is the same on every call. Safe to call from several threads.
using WeightSource = std::function<Weight()>;

/// A model's weights by name. Each is held in memory, or deferred: made anew whenever it is read.
class Weights {
 public:
  void defer(const std::string& name, WeightSource source) { entries_[name] = std::move(source); }
  void hold_all();

  [[nodiscard]] bool contains(const std::string& name) const { return entries_.contains(name); }

  /// The result must not outlive this object. A deferred weight takes memory only while the result lasts.
  [[nodiscard]] std::shared_ptr<const Weight> read(const std::string& name) const;

  /// These hold the weight from now on, so that it can be changed. The second adds it if need be.
  Weight& at(const std::string& name);
  Weight& operator[](const std::string& name);

 private:
  std::map<std::string, std::variant<Weight, WeightSource>> entries_;
};

}  // namespace tercet
