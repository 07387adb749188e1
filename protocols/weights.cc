#include "protocols/weights.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "core/error.h"
#include "core/portable.h"
#include "core/thread_pool.h"

namespace tercet {

void for_each_row(const Weight& weight, const std::function<void(std::size_t)>& visit) {
  constexpr std::size_t kValuesAtOnce = std::size_t{1} << 17;
  const auto visit_all = [&](std::size_t begin, std::size_t end) {
    for (std::size_t row = begin; row < end; ++row) visit(row);
  };
  if (weight.values.size() <= kValuesAtOnce) return visit_all(0, weight.rows);
  ThreadPool().for_each(weight.rows, divide_up(kValuesAtOnce, weight.columns), visit_all);
}

float largest_magnitude(std::span<const float> values) {
  // Without their signs, floats are in the order of their bits, and a compiler vectorises only that.
  std::int32_t largest = 0;
  for (const float value : values)
    largest = std::max(largest, std::bit_cast<std::int32_t>(value) & INT32_MAX);
  return std::bit_cast<float>(largest);
}

void Weights::hold_all() {
  for (const auto& entry : entries_) at(entry.first);
}

void Weights::change(const std::string& name, const std::function<void(Weight&)>& change) {
  ensure(contains(name), "the model has no weight ", name);
  auto& entry = entries_.at(name);
  if (auto* held = std::get_if<Weight>(&entry)) return change(*held);
  entry = [source = std::get<WeightSource>(entry), change] {
    Weight weight = source();
    change(weight);
    return weight;
  };
}

std::shared_ptr<const Weight> Weights::read(const std::string& name) const {
  ensure(contains(name), "the model has no weight ", name);
  const auto& entry = entries_.at(name);
  if (const auto* held = std::get_if<Weight>(&entry)) return {std::shared_ptr<const void>(), held};
  return std::make_shared<const Weight>(std::get<WeightSource>(entry)());
}

const WeightSource* Weights::source(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : std::get_if<WeightSource>(&found->second);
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
