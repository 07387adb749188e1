#pragma once

#include <map>

#include "protocols/exact/circuit.h"
#include "protocols/exact/verifier.h"

namespace tercet::exact {

/// Runs circuits on replicated shares of bits, or with no link on cleartext.
class Evaluator {
 public:
  Evaluator(Device& device, Programs& programs, Session* session, Verifier* verifier);

  /// The inputs' planes, one after another, are the function's wires. A level takes a round.
  Bits evaluate(const Function& function, std::span<const Bits> inputs);

  /// For `count` elements, whose planes have `inputs` wires.
  Cost cost(const Function& function, std::size_t inputs, std::size_t count);

  /// 1 for each part in which this party holds a public constant.
  [[nodiscard]] Both<Word> unit() const;

 private:
  struct Tables {
    std::shared_ptr<const Program> program;
    Buffer form_starts;
    Buffer form_members;
    Buffer term_starts;
    Buffer gate_of_term;
  };

  const Tables& tables_of(const Function& function, std::size_t inputs);
  void run_gates(const Tables& tables, const Bits& wires, Place place);
  Parts read_forms(const Tables& tables, const Bits& wires, std::size_t first, std::size_t count);
  void claim(const Tables& tables, const Bits& wires);

  Device& device_;
  Programs& programs_;
  Session* session_;
  Verifier* verifier_;
  std::map<std::pair<std::string, std::size_t>, Tables> tables_;
};

}  // namespace tercet::exact
