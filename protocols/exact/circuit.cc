#include "protocols/exact/circuit.h"

#include <algorithm>
#include <iterator>

namespace tercet::exact {

Wire Wire::operator^(const Wire& other) const {
  Wire sum;
  std::ranges::set_symmetric_difference(nodes_, other.nodes_, std::back_inserter(sum.nodes_));
  return sum;
}

Wires Circuit::inputs() const {
  Wires wires;
  for (std::uint32_t node = 1; node <= inputs_; ++node) wires.push_back(Wire({node}));
  return wires;
}

Wire Circuit::gate(Terms terms) {
  Wire linear;
  Gate gate;
  for (auto& term : terms) {
    const auto& [a, b] = term;
    if (a.nodes_.empty() || b.nodes_.empty()) continue;
    if (a.nodes_.back() == 0 || b.nodes_.back() == 0) {
      linear ^= a.nodes_.back() == 0 ? b : a;
      continue;
    }
    for (const Wire& factor : term) {
      for (const std::uint32_t node : factor.nodes_) {
        if (node > inputs_) gate.level = std::max(gate.level, gates_[node - inputs_ - 1].level + 1);
      }
    }
    gate.terms.push_back(std::move(term));
  }
  if (gate.terms.empty()) return linear;
  gates_.push_back(std::move(gate));
  return linear ^ Wire({static_cast<std::uint32_t>(inputs_ + gates_.size())});
}

Program Circuit::compile(const Wires& outputs) const {
  const std::size_t first_gate = 1 + inputs_;
  std::vector<bool> needed(first_gate + gates_.size());
  const auto need = [&](const Wire& wire) {
    for (const std::uint32_t node : wire.nodes_) needed[node] = true;
  };
  std::ranges::for_each(outputs, need);
  std::vector<std::vector<std::size_t>> levels;
  for (std::size_t gate = gates_.size(); gate-- > 0;) {
    if (!needed[first_gate + gate]) continue;
    for (const auto& term : gates_[gate].terms) std::ranges::for_each(term, need);
    levels.resize(std::max(levels.size(), gates_[gate].level + 1));
    levels[gates_[gate].level].push_back(gate);
  }

  Program program = {inputs_, outputs.size()};
  Indices places(needed.size());
  const auto add_form = [&](const Wire& wire) {
    for (const std::uint32_t node : wire.nodes_)
      program.form_members.push_back(node < first_gate ? node : places[node]);
    program.form_starts.push_back(program.form_members.size());
  };
  for (const auto& level : levels) {
    program.levels.append(level.size());
    for (const std::size_t gate : level) {
      places[first_gate + gate] = first_gate + program.gates.count();
      program.gates.append(gates_[gate].terms.size());
      for (const auto& term : gates_[gate].terms) std::ranges::for_each(term, add_form);
    }
  }
  std::ranges::for_each(outputs, add_form);
  return program;
}

std::shared_ptr<const Program> Programs::get(const Function& function, std::size_t inputs) {
  const std::lock_guard lock(mutex_);
  constexpr std::size_t kMostPrograms = 1024;
  if (programs_.size() > kMostPrograms) programs_.clear();
  std::shared_ptr<const Program>& program = programs_[{function.name, inputs}];
  if (!program) {
    Circuit circuit(inputs);
    const Wires outputs = function.build(circuit, circuit.inputs());
    program = std::make_shared<const Program>(circuit.compile(outputs));
  }
  return program;
}

}  // namespace tercet::exact
