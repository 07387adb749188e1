#include "protocols/exact/evaluator.h"

#include "core/cpu_device.h"
#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::exact {
namespace {

/// The host reads this many words of wires in about the time that a round's trip to a GPU takes.
constexpr std::size_t kHostWordsPerLevel = std::size_t{1} << 15;

std::size_t block_for(const Device& device) {
  return is_cpu(device) ? kWordBlock : 1;
}

/// Each level waits for the GPU, but a circuit on the host does so only once.
bool suits_host(const Program& program, std::size_t words) {
  const std::size_t members = program.form_starts[2 * program.gates.elements()];
  return program.levels.count() > 1 &&
         (program.inputs + members) * words <= program.levels.count() * kHostWordsPerLevel;
}

}  // namespace

Evaluator::Evaluator(Device& device, Programs& programs, Session* session, Verifier* verifier)
    : device_(device), programs_(programs), session_(session), verifier_(verifier) {}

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

  if (session_ != nullptr && &session_->device(Place::host) != &device_ && suits_host(program, words)) {
    Device& host = session_->device(Place::host);
    const Bits copied = {Parts::allocate(host, 2, wires.parts.size()), wires.count};
    copy_between(device_, wires.slice(0, next).parts, host, copied.slice(0, next).parts);
    run_gates(tables, copied, Place::host);
    const std::size_t gates = program.gates.count();
    copy_between(host, copied.slice(next, gates).parts, device_, wires.slice(next, gates).parts);
  } else {
    run_gates(tables, wires, Place::device);
  }
  if (verifier_ != nullptr && program.gates.count() > 0) claim(tables, wires);
  return {read_forms(tables, wires, 2 * program.gates.elements(), program.outputs), wires.count};
}

void Evaluator::run_gates(const Tables& tables, const Bits& wires, Place place) {
  const Program& program = *tables.program;
  const bool on_host = place == Place::host;
  Device& device = on_host ? session_->device(place) : device_;
  const FormReader forms = {wires.parts.source(), wires.words(),
                            on_host ? program.form_starts.data() : tables.form_starts.data(),
                            on_host ? program.form_members.data() : tables.form_members.data()};
  const Word* term_starts = on_host ? program.gates.starts().data() : tables.term_starts.data();
  const std::size_t block = block_for(device);
  for (std::size_t level = 0; level < program.levels.count(); ++level) {
    const std::size_t first = program.levels.starts()[level];
    const std::size_t gates = program.levels.length(level);
    const Parts out = wires.slice(1 + program.inputs + first, gates).parts;
    const Neighbours<Buffer> pads =
        session_ == nullptr ? Neighbours<Buffer>{} : session_->draw(out.size(), out.size(), place);
    const std::size_t members = program.form_starts[2 * program.gates.starts()[first + gates]] -
                                program.form_starts[2 * program.gates.starts()[first]];
    launch(device,
           GateTerms{forms, term_starts + first, pads.previous.data(), pads.next.data(), block,
                     out.words[0].data()},
           gates * divide_up(forms.words, block), block * divide_up(members, gates));
    if (session_ == nullptr) continue;
    const std::size_t bytes = out.size() * sizeof(Word);
    copy(device, {{session_->pass(out.words[0], bytes, bytes, place)}}, {{out.words[1]}});
  }
}

Parts Evaluator::read_forms(const Tables& tables, const Bits& wires, std::size_t first, std::size_t count) {
  Parts out = Parts::allocate(device_, wires.parts.count(), element_count({count, wires.words()}));
  const FormReader forms = {wires.parts.source(), wires.words(), tables.form_starts.data(),
                            tables.form_members.data()};
  const std::size_t block = block_for(device_);
  launch(device_, ReadForms{forms, first, block, out.target()}, count * divide_up(wires.words(), block),
         8 * block);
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
