#include "models/weight_window.h"

#include <algorithm>

#include "core/machine.h"
#include "models/tensors.h"

namespace tercet {

std::size_t WeightWindow::affordable_ahead() {
  return std::min<std::size_t>(usable_cores() / 4, 4);
}

WeightWindow::WeightWindow(const Model& model, std::size_t behind, std::size_t ahead)
    : weights_(model.weights), behind_(behind), ahead_(ahead) {
  for (const TensorInfo& tensor : list_tensors(model.card)) {
    if (tensor.use != WeightUse::plain) names_.push_back(tensor.name);
  }
}

std::shared_ptr<const Weight> WeightWindow::read(const std::string& name) {
  const auto place = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
  if (place == names_.size()) return weights_.read(name);
  std::erase_if(held_, [&](const auto& each) { return each.first + behind_ < place; });
  for (std::size_t next = place; next < std::min(place + ahead_ + 1, names_.size()); ++next) {
    if (held_.contains(next)) continue;
    const auto when = next == place ? std::launch::deferred : std::launch::async | std::launch::deferred;
    held_[next] =
        std::async(when, [&weights = weights_, wanted = names_[next]] { return weights.read(wanted); });
  }
  return held_.at(place).get();
}

}  // namespace tercet
