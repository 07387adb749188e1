#include "protocols/exact/shamir.h"

#include "core/error.h"
#include "protocols/exact/gates.h"
#include "protocols/exact/injection.h"
#include "sharing/launch.h"

namespace tercet::exact {
namespace {

constexpr Algebra kField = {.field = true};

/// The value at 0 is the sum of the shares times these: for degree 2, and for degree 1 from parties 0 and 1.
constexpr std::array<std::int64_t, kParties> kFromThree = {3, -3, 1};
constexpr std::array<std::int64_t, kParties> kFromTwo = {2, -1, 0};

/// One party's point over another's.
Word ratio(int party, int other) {
  constexpr std::array<Word, kParties> kInverses = {1, (mersenne::kPrime + 1) / 2,
                                                    (2 * mersenne::kPrime + 1) / 3};
  return mersenne::multiply(party + 1, kInverses.at(other));
}

/// At `party`, the line that is 1 at 0, and 0 at `root`'s point.
Word line(int party, int root) {
  return mersenne::subtract(1, ratio(party, root));
}

}  // namespace

Parts to_shamir(Device& device, int party, const Parts& components) {
  // Each component is spread along the line that vanishes at the party that lacks it.
  Parts out = Parts::allocate(device, 1, components.size());
  launch(device,
         Combine{.algebra = kField,
                 .a = {{components.words[0].data()}},
                 .a_factor = line(party, next_party(party)),
                 .b = {{components.words[1].data()}},
                 .b_factor = line(party, previous_party(party)),
                 .out = out.target()},
         out.size(), 4);
  return out;
}

Shamir::Shamir(const std::shared_ptr<Session>& session, Programs& programs)
    : Scheme(session->device(), kField, programs, session.get(), nullptr),
      ring_(session, programs, nullptr),
      session_(*session) {}

/// Each party shares its term times `factor`, along the line whose value at the next party is their pad.
Number Shamir::share_terms(const Parts& terms, Word factor) {
  const int self = session_.party();
  const Neighbours<Buffer> pads = draw_elements(session_, kField, terms.size(), terms.size());
  const auto share_of = [&](int party) {
    return combine(terms, mersenne::multiply(factor, line(party, next_party(self))), {{pads.next}},
                   ratio(party, next_party(self)));
  };
  const Buffer received = session_.pass_words(share_of(previous_party(self)).words[0], mersenne::kBits,
                                              terms.size(), mersenne::kBits, kField);
  return {combine(combine(share_of(self), 1, {{pads.previous}}, 1), 1, {{received}}, 1)};
}

Number Shamir::sum_products(const Number& x, const Number& y, const DotLayout& layout, int /*ring*/) {
  return share_terms({{dot_terms(x, y, layout)}}, mersenne::from_signed(kFromThree.at(session_.party())));
}

Number Shamir::matrix_product(const Number& x, const Number& w, const ProductShape& shape, int ring) {
  return share_terms({{multiply_words(x.parts.words[0], w.parts.words[0], shape, ring)}},
                     mersenne::from_signed(kFromThree.at(session_.party())));
}

Number Shamir::compose(const Bits& bits, std::span<const std::int64_t> weights, int ring) {
  turn_ = (turn_ + 1) % kParties;
  const auto [x, y, linear, layout] = inject(session_, nullptr, kField, bits, weights, ring, turn_);
  const auto share = [&](const Parts& components) {
    return Number{to_shamir(device(), session_.party(), components)};
  };
  return add(sum_products(share(x), share(y), layout, ring), share(linear));
}

/// Parties 0 and 1 have a and b, whose sum is x or x plus the prime. As x is below 2^60, it is the second
/// just when either has its top bit set. So x = a + b + wraps − 2^61 · wraps.
Parts Shamir::summand(const Number& x) const {
  return affine(x, kFromTwo.at(session_.party())).parts;
}

Scheme::Adder Shamir::adder(const Plan& plan) const {
  if (plan.width > kMaxSplitBits)
    fail(ErrorKind::bad_input, "a number of ", plan.width,
         " bits is too wide for bgw's field. Use replicated.");
  ensure(!plan.modular, "a number of the field has no low bits");
  const std::size_t width = plan.width;
  const bool shifts = plan.ring > 0 && plan.drop > 0;
  Adder adder = {.planes = 2 * (width + 1),
                 .summands_cost = {2 * (width + 1), 0, 1},
                 .shifted_cost = {kParties * std::size_t{mersenne::kBits}, 0, 1}};
  if (shifts) adder.weights = {1, -(std::int64_t{1} << (mersenne::kBits - plan.drop))};
  const auto build = [=](Circuit& circuit, const Wires& planes) {
    const Wires a = part(planes, 0, width);
    const Wires b = part(planes, width + 1, width);
    const Wire wraps = circuit.either(planes[width], planes.back());
    const Wires carry = carries(circuit, a, b, wraps);
    return joined(shifts ? Wires{carry[plan.drop], wraps} : Wires{},
                  part(sum_bits(a, b, carry), plan.drop, width - plan.drop));
  };
  adder.function = {"shamir", build};
  return adder;
}

/// The holder of a summand draws one component of its bits with the next party, and sends the previous party
/// the other. The third is zero.
Bits Shamir::summands(const Number& x, const Plan& plan) {
  const int self = session_.party();
  const std::size_t size = (plan.width + 1) * divide_up(x.size(), 64);
  const Neighbours<Buffer> pads = session_.draw(self == 0 ? 0 : size, self == 2 ? 0 : size);
  Parts own;
  if (self != 2) {
    const Bits all = into_planes(device(), summand(x), mersenne::kBits);
    const Parts planes = exact::join(
        device(), std::array{all.slice(0, plan.width).parts, all.slice(mersenne::kBits - 1, 1).parts});
    own = Parts::allocate(device(), 1, size);
    launch(device(), Shift{.in = planes.source(), .out = own.target(), .flips = pads.next.data()}, size);
  }
  const Buffer received =
      session_.pass(own.words[0], own.size() * sizeof(Word), self == 1 ? 0 : size * sizeof(Word));
  const auto share_from = [&](int holder) -> Parts {
    if (holder == self) return {{own.words[0], pads.next}};
    if (holder == previous_party(self)) return {{pads.previous, device().zeros(size)}};
    return {{device().zeros(size), received}};
  };
  return {exact::join(device(), std::array{share_from(0), share_from(1)}), x.size()};
}

Number Shamir::shifted(const Number& x, const Plan& plan) {
  if (plan.drop == 0) return x;
  const Parts whole = summand(x);
  const Parts high = Parts::allocate(device(), 1, x.size());
  launch(device(), Shift{.in = whole.source(), .out = high.target(), .drop = plan.drop}, x.size());
  return share_terms(high, 1);
}

Cost Shamir::product_cost(std::size_t count, int /*ring*/) const {
  return {kParties * round_up(count * mersenne::kBits, 8), 0, 1};
}

Cost Shamir::compose_cost(std::size_t count, std::span<const std::int64_t> weights, int ring) const {
  return inject_cost(kField, count, weights, ring) + product_cost(count, ring);
}

}  // namespace tercet::exact
