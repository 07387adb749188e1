#include "protocols/exact/scheme.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "protocols/exact/gates.h"
#include "protocols/exact/replicated.h"
#include "protocols/exact/shamir.h"
#include "sharing/launch.h"

namespace tercet::exact {
namespace {

int ring_times(int ring, std::int64_t factor) {
  return std::min(64, ring + std::countr_zero(static_cast<Word>(factor)));
}

}  // namespace

Scheme::Scheme(Device& device, Algebra algebra, Programs& programs, Session* session, Verifier* verifier)
    : device_(device),
      algebra_(algebra),
      parts_(session == nullptr || algebra.field ? 1 : 2),
      evaluator_(device, programs, session, verifier),
      unit_(algebra.field ? Both<Word>{{1, 0}} : evaluator_.unit()) {}

Number Scheme::known(std::span<const std::int64_t> numbers) const {
  Parts out;
  for (int part = 0; part < parts_; ++part) {
    Indices words(numbers.size());
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = algebra_.from_signed(numbers[i]) * unit_[part];
    out.words.at(part) = device_.upload_words(words);
  }
  return {out};
}

Bits Scheme::known_bits(const Indices& numbers, int width) const {
  Parts words;
  for (int part = 0; part < (algebra_.field ? 2 : parts_); ++part)
    words.words.at(part) =
        evaluator_.unit()[part] == 0 ? device_.zeros(numbers.size()) : device_.upload_words(numbers);
  return into_planes(device_, words, width);
}

Parts Scheme::combine(const Parts& a, Word a_factor, const Parts& b, Word b_factor) const {
  Parts out = Parts::allocate(device_, a.count(), a.size());
  launch(device_, Combine{algebra_, a.source(), a_factor, b.source(), b_factor, {}, {}, out.target()},
         out.size());
  return out;
}

Number Scheme::add(const Number& a, const Number& b, Broadcast broadcast, std::int64_t factor) const {
  check_broadcast(a.size(), b.size(), broadcast);
  const Parts out = Parts::allocate(device_, parts_, a.size());
  launch(device_,
         Combine{algebra_,
                 a.parts.source(),
                 1,
                 b.parts.source(),
                 algebra_.from_signed(factor),
                 broadcast,
                 {},
                 out.target()},
         out.size(), 4);
  return {out, std::min(a.ring, ring_times(b.ring, factor))};
}

Number Scheme::affine(const Number& x, std::int64_t factor, std::int64_t constant) const {
  if (factor == 1 && constant == 0) return x;
  const Parts out = Parts::allocate(device_, parts_, x.size());
  const Word offset = algebra_.from_signed(constant);
  launch(device_,
         Combine{.algebra = algebra_,
                 .a = x.parts.source(),
                 .a_factor = algebra_.from_signed(factor),
                 .constant = {{offset * unit_[0], offset * unit_[1]}},
                 .out = out.target()},
         out.size(), 2);
  return {out, ring_times(x.ring, factor)};
}

Number Scheme::times(const Number& x, std::span<const std::int64_t> factors, Broadcast broadcast) const {
  return times(x, upload(device_, factors), broadcast);
}

Number Scheme::times(const Number& x, const Buffer& factors, Broadcast broadcast) const {
  check_broadcast(x.size(), factors.size(), broadcast);
  const Parts out = Parts::allocate(device_, parts_, x.size());
  launch(device_, Scale{algebra_, x.parts.source(), factors.data(), broadcast, out.target()}, out.size(), 4);
  return {out, x.ring};
}

Number Scheme::run_sums(const Number& x, const Runs& runs, bool running) const {
  ensure(runs.elements() == x.size(), "runs do not cover their tensor");
  const Buffer starts = device_.upload_words(runs.starts());
  const Parts out = Parts::allocate(device_, parts_, running ? x.size() : runs.count());
  launch(device_, RunSums{algebra_, x.parts.source(), starts.data(), running, out.target()}, runs.count(),
         x.size() / runs.count());
  return {out, x.ring};
}

Number Scheme::sums(const Number& x, const Runs& runs) const {
  return run_sums(x, runs, false);
}

Number Scheme::running_sums(const Number& x, const Runs& runs) const {
  return run_sums(x, runs, true);
}

Number Scheme::gather(const Number& x, Axes axes) const {
  return {exact::gather(device_, x.parts, axes), x.ring};
}

Number Scheme::take(const Number& x, const Indices& sources) const {
  return {exact::take(device_, x.parts, sources), x.ring};
}

Bits Scheme::take(const Bits& x, const Indices& sources) const {
  return exact::take(device_, x, sources);
}

Number Scheme::join(std::span<const Number> pieces) const {
  std::vector<Parts> parts;
  int ring = 64;
  for (const Number& piece : pieces) {
    parts.push_back(piece.parts);
    ring = std::min(ring, piece.ring);
  }
  return {exact::join(device_, parts), ring};
}

/// By limbs so narrow that no sum of their products wraps around in the ring.
Number Scheme::multiply_in_field(const Number& x, const PackedMatrix& shorts) const {
  constexpr int kLimbBits = 21;
  constexpr Word kOffset = Word{1} << 59;  // Makes each sum an element.
  ensure(shorts.shape.depth < kOffset >> (kLimbBits + 15), "a public matrix is too deep for the field");
  Number total;
  for (int place = 0; place < mersenne::kBits; place += kLimbBits) {
    const Parts limb = Parts::allocate(device_, 1, x.size());
    launch(device_, Shift{x.parts.source(), limb.target(), ones(place + kLimbBits), place}, x.size());
    const Parts sums = {{device_.multiply(limb.words[0], x.size() / shorts.shape.depth, shorts, 64)}};
    launch(device_, Combine{.a = sums.source(), .constant = {{kOffset}}, .out = sums.target()}, sums.size());
    const Number part = affine({sums}, 1, -std::int64_t{kOffset});
    total = place == 0 ? part : add(total, part, {}, std::int64_t{1} << place);
  }
  return total;
}

Number Scheme::multiply(const Number& x, const PublicMatrix& w, int ring) const {
  check_ring(ring);
  ensure(x.ring >= ring, "a factor of a matrix product lacks its ring");
  if (!algebra_.field) {
    Number y = {{}, ring};
    for (int part = 0; part < parts_; ++part)
      y.parts.words.at(part) = w.multiply(device_, x.parts.words.at(part), parts_ == 1 ? 64 : ring);
    return y;
  }
  const auto scaled = [&](const Number& y) {
    return w.scales.size() == 0 ? y : times(y, w.scales, each_row(w.scales.size()));
  };
  return w.is_table ? multiply_in_field(scaled(x), w.shorts) : scaled(multiply_in_field(x, w.shorts));
}

Number Scheme::dots(const Number& x, const Number& y, std::size_t width, int ring) {
  check_ring(ring);
  ensure(x.size() == y.size() && x.size() % width == 0 && std::min(x.ring, y.ring) >= ring,
         "the factors of a product differ in size, or lack its ring");
  return sum_products(x, y, {x.size() / width, width, 1, width}, ring);
}

Number Scheme::multiply(const Number& x, const Number& w, const ProductShape& shape, int ring) {
  check_ring(ring);
  ensure(x.size() == shape.batch * shape.rows * shape.depth &&
             w.size() == shape.batch * shape.columns * shape.depth && std::min(x.ring, w.ring) >= ring,
         "the factors of a matrix product lack its shape or its ring");
  return matrix_product(x, w, shape, ring);
}

Buffer Scheme::dot_terms(const Number& x, const Number& y, const DotLayout& layout) const {
  Buffer terms = device_.allocate(layout.sums);
  launch(device_, DotTerms{algebra_, x.parts.source(), y.parts.source(), layout, terms.data()}, layout.sums,
         4 * layout.terms);
  return terms;
}

Buffer Scheme::multiply_words(const Buffer& x, const Buffer& w, const ProductShape& shape, int ring) const {
  const auto [batch, rows, columns, depth] = shape;
  if (algebra_.field) return device_.multiply_field(x, rows, w, {batch, columns, depth});
  if (columns <= rows) return device_.multiply(x, rows, device_.pack(w, {batch, columns, depth}, ring), ring);
  Buffer transposed = device_.multiply(w, columns, device_.pack(x, {batch, rows, depth}, ring), ring);
  if (rows == 1) return transposed;
  return exact::gather(device_, {{transposed}}, {{batch, rows * columns}, {rows, 1}, {columns, rows}})
      .words[0];
}

Scheme::Plan Scheme::plan_of(int ring, const Cut& cut) {
  const Plan plan = {cut, cut.ring > ring - cut.drop};
  ensure(ring <= 64 && cut.ring <= 64 && cut.drop >= 0 && cut.width > cut.drop &&
             ring >= cut.width + (plan.extends ? 1 : 0) && (!cut.modular || cut.ring == 0),
         "a number in a ring of ", ring, " bits cannot be split as one of ", cut.width);
  return plan;
}

Function Scheme::with_adder(const Adder& adder, const Plan& plan, const Function& function) {
  const std::size_t corrections = adder.weights.size();
  return {concat(adder.function.name, " ", plan.width, " ", plan.drop, " ", plan.extends, " ", corrections,
                 " ", function.name),
          [=](Circuit& circuit, const Wires& summands) {
            const Wires all = adder.function.build(circuit, summands);
            return joined(part(all, 0, corrections),
                          function.build ? function.build(circuit, from(all, corrections)) : Wires{});
          }};
}

Split Scheme::split(const Number& x, const Cut& cut, const Function& function) {
  const Plan plan = plan_of(x.ring, cut);
  const Adder sum = adder(plan);
  const std::size_t corrections = sum.weights.size();
  Split result = {.number = x, .cut = cut};
  if (corrections == 0 && !function.build) return result;
  const Bits all = evaluate(with_adder(sum, plan, function), {summands(x, plan)});
  if (corrections > 0) result.corrections = all.slice(0, corrections);
  if (function.build) result.bits = all.slice(corrections, all.planes() - corrections);
  return result;
}

Number Scheme::quotient(const Split& split) {
  const Plan plan = plan_of(split.number.ring, split.cut);
  ensure(plan.ring > 0, "a split has no quotient");
  const Integers weights = adder(plan).weights;
  if (weights.empty()) return shifted(split.number, plan);
  Number rough;
  Number correction;
  together({[&] { rough = shifted(split.number, plan); },
            [&] { correction = compose(split.corrections, weights, plan.ring); }});
  return add(rough, correction);
}

Cost Scheme::split_cost(std::size_t count, int ring, const Cut& cut, const Function& function) {
  const Plan plan = plan_of(ring, cut);
  const Adder sum = adder(plan);
  if (sum.weights.empty() && !function.build) return {};
  const Cost bits = sum.summands_cost * round_up(count, 64) +
                    evaluator_.cost(with_adder(sum, plan, function), sum.planes, count);
  if (sum.weights.empty()) return bits;
  // It is one message from each party, beside those of the corrections.
  const Cost shift = {kParties * round_up(sum.shifted_cost.online_bits / kParties * count, 8)};
  return bits + compose_cost(count, sum.weights, plan.ring) + shift;
}

std::array<Indices, 2> Scheme::keep(const Number& x, int bits) {
  ensure(x.ring >= bits && x.parts.count() == ring().parts_,
         "only a whole number of the ring may leave a party");
  verify();
  std::array<Indices, 2> components;
  for (int part = 0; part < x.parts.count(); ++part) {
    components.at(part) = device_.download_words(x.parts.words.at(part));
    for (Word& word : components.at(part)) word = low_bits(word, bits);
  }
  return components;
}

std::unique_ptr<Scheme> make_scheme(Protocol protocol, Peers& peers, Device& device, Device& host,
                                    const PairKeys& keys, Programs& programs) {
  ensure(protocol != Protocol::masked, "masked has an engine of its own");
  const auto session = std::make_shared<Session>(peers, device, host, keys);
  if (protocol == Protocol::bgw) return std::make_unique<Shamir>(session, programs);
  return std::make_unique<Replicated>(
      session, programs, protocol == Protocol::aby3 ? std::make_unique<Verifier>(*session) : nullptr);
}

Number weight_share(Protocol protocol, int party, Device& device, std::array<Buffer, 2> components) {
  Parts parts = {std::move(components)};
  return {protocol == Protocol::bgw ? to_shamir(device, party, parts) : std::move(parts)};
}

}  // namespace tercet::exact
