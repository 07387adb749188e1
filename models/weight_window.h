#pragma once

#include <future>
#include <map>

#include "models/model.h"

namespace tercet {

/// Reads a model's weights for a caller that goes through them about in the order of list_tensors(). It keeps
/// the last `behind` matrices and tables, and has spare cores read the next few meanwhile.
class WeightWindow {
 public:
  explicit WeightWindow(const Model& model, std::size_t behind = 0, std::size_t ahead = affordable_ahead());

  /// One for every four cores, up to four.
  static std::size_t affordable_ahead();

  /// As Weights::read().
  std::shared_ptr<const Weight> read(const std::string& name);

 private:
  const Weights& weights_;
  std::size_t behind_;
  std::size_t ahead_;
  std::vector<std::string> names_;
  std::map<std::size_t, std::shared_future<std::shared_ptr<const Weight>>> held_;  // By place in `names_`.
};

}  // namespace tercet
