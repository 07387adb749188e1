#include "protocols/exact/evaluator.h"

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::exact {

Evaluator::Evaluator(Device& device, Programs& programs, Session* session, Verifier* verifier)
    : device_(device),
      programs_(programs),
      session_(session),
      verifier_(verifier),
      block_(device.name() == "cpu" ? kWordBlock : 1) {}

Both<Word> Evaluator::unit() const {
  // A constant goes into component 0.
  if (session_ == nullptr) return {{1, 0}};
  return {{session_->party() == 0 ? 1U : 0U, session_->party() == 2 ? 1U : 0U}};
}

const Evaluator::Tables& Evaluator::tables_of(const Function& function, std::size_t inputs) {
  Tables& tables = tables_[{function.name, inputs}];
  if (tables.program) return tables;
  const std::shared_ptr<const Program> program = programs_.get(function, inputs);
  // One more word each, so that none is empty.
  const auto put = [&](Indices words) {
    words.push_back(0);
    return device_.upload_words(words);
  };
  return tables = {program, put(program->form_starts), put(program->form_members),
                   put(program->gates.starts()), put(program->gates.owners())};
}

Bits Evaluator::evaluate(const Function& function, std::span<const Bits> inputs) {
  std::size_t planes = 0;
  for (const Bits& input : inputs) {
    ensure(input.count == inputs.front().count, "a circuit's inputs differ in size");
    planes += input.planes();
  }
  const Tables& tables = tables_of(function, planes);
  const Program& program = *tables.program;
  const std::size_t words = inputs.front().words();
  const Bits wires = {Parts::allocate(device_, session_ == nullptr ? 1 : 2,
                                      element_count({1 + planes + program.gates.count(), words})),
                      inputs.front().count};
  launch(device_, Combine{.constant = {{-unit()[0], -unit()[1]}}, .out = wires.parts.target()}, words);
  std::size_t next = 1;
  for (const Bits& input : inputs) {
    copy(device_, input.parts, wires.slice(next, input.planes()).parts);
    next += input.planes();
  }

  const FormReader forms = {wires.parts.source(), words, tables.form_starts.data(),
                            tables.form_members.data()};
  for (std::size_t level = 0; level < program.levels.count(); ++level) {
    const std::size_t first = program.levels.starts()[level];
    const std::size_t gates = program.levels.length(level);
    const Parts out = wires.slice(next + first, gates).parts;
    const Neighbours<Buffer> pads =
        session_ == nullptr ? Neighbours<Buffer>{} : session_->draw(out.size(), out.size());
    const std::size_t members = program.form_starts[2 * program.gates.starts()[first + gates]] -
                                program.form_starts[2 * program.gates.starts()[first]];
    launch(device_,
           GateTerms{forms, tables.term_starts.data() + first, pads.previous.data(), pads.next.data(), block_,
                     out.words[0].data()},
           gates * divide_up(words, block_), block_ * divide_up(members, gates));
    if (session_ == nullptr) continue;
    const std::size_t bytes = out.size() * sizeof(Word);
    copy(device_, {{session_->pass(out.words[0], bytes, bytes)}}, {{out.words[1]}});
  }
  if (verifier_ != nullptr && program.gates.count() > 0) claim(tables, wires);
  return {read_forms(tables, wires, 2 * program.gates.elements(), program.outputs), wires.count};
}

Parts Evaluator::read_forms(const Tables& tables, const Bits& wires, std::size_t first, std::size_t count) {
  Parts out = Parts::allocate(device_, wires.parts.count(), element_count({count, wires.words()}));
  const FormReader forms = {wires.parts.source(), wires.words(), tables.form_starts.data(),
                            tables.form_members.data()};
  launch(device_, ReadForms{forms, first, block_, out.target()}, count * divide_up(wires.words(), block_),
         8 * block_);
  return out;
}

void Evaluator::claim(const Tables& tables, const Bits& wires) {
  const Program& program = *tables.program;
  const std::size_t terms = program.gates.elements();
  const std::size_t words = wires.words();
  const auto make = [=, this, &tables, &program](const Key&, std::uint64_t) {
    const Parts factors = read_forms(tables, wires, 0, 2 * terms);
    return Claims{.x = factors,
                  .y = factors.slice(words, factors.size() - words),
                  .z = wires.slice(1 + program.inputs, program.gates.count()).parts,
                  .layout = {.sums = words, .terms = terms, .term_stride = 2 * words},
                  .term_starts = tables.term_starts,
                  .gate_of_term = tables.gate_of_term};
  };
  verifier_->claim_gates({terms * words * BitDomain::kPieces, make});
}

Cost Evaluator::cost(const Function& function, std::size_t inputs, std::size_t count) {
  if (session_ == nullptr) return {};
  const Program& program = *tables_of(function, inputs).program;
  return {kParties * program.gates.count() * round_up(count, 64), 0,
          static_cast<int>(program.levels.count())};
}

}  // namespace tercet::exact
