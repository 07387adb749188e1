#include "protocols/weights.h"

#include "core/error.h"

namespace tercet {

void Weights::hold_all() {
  for (const auto& entry : entries_) at(entry.first);
}

std::shared_ptr<const Weight> Weights::read(const std::string& name) const {
  ensure(contains(name), "the model has no weight ", name);
  const auto& entry = entries_.at(name);
  if (const auto* held = std::get_if<Weight>(&entry)) return {std::shared_ptr<const void>(), held};
  return std::make_shared<const Weight>(std::get<WeightSource>(entry)());
}

Weight& Weights::at(const std::string& name) {
  ensure(contains(name), "the model has no weight ", name);
  return (*this)[name];
}

Weight& Weights::operator[](const std::string& name) {
  auto& entry = entries_[name];
  if (const auto* source = std::get_if<WeightSource>(&entry)) entry = (*source)();
  return std::get<Weight>(entry);
}

}  // namespace tercet
