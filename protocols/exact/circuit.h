#pragma once

// Boolean circuits. XOR is free, and a gate is the XOR of any number of ANDs, which costs one bit a party.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "protocols/exact/shares.h"

namespace tercet::exact {

/// The XOR of some inputs and gates, and perhaps of 1. By default it is 0.
class Wire {
 public:
  static Wire constant(bool value) { return value ? Wire({0}) : Wire(); }

  Wire() = default;

  Wire operator^(const Wire& other) const;
  Wire& operator^=(const Wire& other) { return *this = *this ^ other; }
  Wire operator~() const { return *this ^ constant(true); }

 private:
  friend class Circuit;
  explicit Wire(std::vector<std::uint32_t> nodes) : nodes_(std::move(nodes)) {}

  std::vector<std::uint32_t> nodes_;  // In rising order. Node 0 is the constant 1.
};

/// The bits of a number, lowest first.
using Wires = std::vector<Wire>;

/// A circuit in levels, as the kernels read it. Its wires are 1, the inputs and the gates, in that order. Its
/// forms are two for each term, and then the outputs.
struct Program {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  Runs levels;  ///< Of gates.
  Runs gates;   ///< Of terms.
  Indices form_starts = {0};
  Indices form_members;
};

class Circuit {
 public:
  using Terms = std::vector<std::array<Wire, 2>>;

  explicit Circuit(std::size_t inputs) : inputs_(inputs) {}

  [[nodiscard]] Wires inputs() const;

  /// The XOR of the ANDs of `terms`.
  Wire gate(Terms terms);
  Wire both(const Wire& a, const Wire& b) { return gate({{a, b}}); }
  Wire either(const Wire& a, const Wire& b) { return a ^ b ^ both(a, b); }

  /// Leaves out the gates that no output needs.
  [[nodiscard]] Program compile(const Wires& outputs) const;

 private:
  struct Gate {
    Terms terms;
    std::size_t level = 0;
  };

  std::size_t inputs_;
  std::vector<Gate> gates_;
};

/// A function of bits. Its name must hold all that `build` depends on, except how many inputs it has.
struct Function {
  std::string name;
  std::function<Wires(Circuit&, const Wires& inputs)> build;
};

/// Keeps compiled functions, up to a limit, since clients choose some. Safe to call from several threads.
class Programs {
 public:
  std::shared_ptr<const Program> get(const Function& function, std::size_t inputs);

 private:
  std::mutex mutex_;
  std::map<std::pair<std::string, std::size_t>, std::shared_ptr<const Program>> programs_;
};

}  // namespace tercet::exact
