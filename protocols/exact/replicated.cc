#include "protocols/exact/replicated.h"

#include "protocols/exact/gates.h"
#include "protocols/exact/injection.h"
#include "sharing/launch.h"

namespace tercet::exact {

Replicated::Replicated(std::shared_ptr<Session> session, Programs& programs,
                       std::unique_ptr<Verifier> verifier)
    : Scheme(session->device(), {}, programs, session.get(), verifier.get()),
      session_(std::move(session)),
      verifier_(std::move(verifier)) {}

Number Replicated::reshare(const Buffer& terms, int ring) {
  const Neighbours<Buffer> pads = session_->draw(terms.size(), terms.size());
  const Buffer own = device().allocate(terms.size());
  launch(device(), HideTerms{terms.data(), pads.previous.data(), pads.next.data(), ones(ring), own.data()},
         own.size(), 4);
  return {{{own, session_->pass_words(own, ring, own.size(), ring, {})}}, ring};
}

Number Replicated::sum_products(const Number& x, const Number& y, const DotLayout& layout, int ring) {
  Number z = reshare(dot_terms(x, y, layout), ring);
  if (verifier_) verifier_->claim_products({x.parts, y.parts, z.parts, layout, ring});
  return z;
}

Number Replicated::matrix_product(const Number& x, const Number& w, const ProductShape& shape, int ring) {
  const auto& [own, next] = x.parts.words;
  const Buffer both = combine({{own}}, 1, {{next}}, 1).words[0];
  const Parts terms = combine({{multiply_words(both, w.parts.words[0], shape, ring)}}, 1,
                              {{multiply_words(own, w.parts.words[1], shape, ring)}}, 1);
  Number z = reshare(terms.words[0], ring);
  if (verifier_) verifier_->claim_matrix_product(x.parts, w.parts, z, shape);
  return z;
}

Number Replicated::compose(const Bits& bits, std::span<const std::int64_t> weights, int ring) {
  turn_ = (turn_ + 1) % kParties;
  const auto [x, y, linear, layout] = inject(*session_, verifier_.get(), {}, bits, weights, ring, turn_);
  return add(sum_products({x}, {y}, layout, ring), {linear});
}

Scheme::Adder Replicated::adder(const Plan& plan) const {
  const std::size_t places = plan.width + (plan.extends ? 1 : 0);
  const std::size_t drop = plan.drop;
  const bool carries_in = plan.ring > 0 && drop > 0;
  Adder adder = {.planes = kParties * places};
  if (carries_in) adder.weights = {1, 1};
  if (plan.extends)
    adder.weights.insert(adder.weights.end(), 2, -static_cast<std::int64_t>(Word{1} << (places - drop)));

  const auto build = [=](Circuit& circuit, const Wires& components) {
    // The three components add up to their XOR plus twice their majority.
    Wires odd;
    Wires doubled = {Wire{}};
    for (std::size_t place = 0; place < places; ++place) {
      const Wire& last = components[2 * places + place];
      odd.push_back(components[place] ^ components[places + place] ^ last);
      doubled.push_back(circuit.both(components[place] ^ last, components[places + place] ^ last) ^ last);
    }
    const Wires carry = carries(circuit, odd, part(doubled, 0, places));
    Wires out;
    if (carries_in) out = {doubled[drop], carry[drop]};
    // The sum's top bit is clear, so a carry leaves it just when either summand's is set.
    if (plan.extends) out = joined(out, {doubled[places], circuit.either(odd.back(), doubled[places - 1])});
    return joined(out, part(sum_bits(odd, doubled, carry), drop, plan.width - drop));
  };
  adder.function = {"replicated", build};
  return adder;
}

Bits Replicated::summands(const Number& x, const Plan& plan) {
  const int places = plan.width + (plan.extends ? 1 : 0);
  const std::size_t words = divide_up(x.size(), 64);
  Bits out = {Parts::allocate(device(), 2, words * places * kParties), x.size()};
  launch(device(),
         IntoPlanes{x.parts.source(),
                    x.size(),
                    words,
                    places,
                    kParties,
                    {{session_->party(), next_party(session_->party())}},
                    out.parts.target()},
         2 * words, 512);
  return out;
}

Number Replicated::shifted(const Number& x, const Plan& plan) {
  const Parts out = Parts::allocate(device(), 2, x.size());
  launch(device(),
         Shift{x.parts.source(), out.target(), ones(plan.extends ? plan.width + 1 : x.ring), plan.drop},
         out.size(), 2);
  return {out, plan.ring};
}

Number Replicated::input(const std::array<Indices, 2>& components) {
  if (verifier_) session_->agree("input", components);
  return {{{device().upload_words(components[0]), device().upload_words(components[1])}}};
}

void Replicated::agree(std::string_view story) {
  if (verifier_) session_->agree(story);
}

void Replicated::settle() {
  if (verifier_ && !session_->in_strand() && verifier_->is_full()) verifier_->check();
}

void Replicated::verify() {
  if (verifier_) verifier_->check();
}

ResultShare Replicated::deliver(const Number& x, int bits, int fraction) {
  auto [own, next] = keep(x, bits);
  if (verifier_) own.insert(own.end(), next.begin(), next.end());
  return {bits, fraction, std::move(own)};
}

Cost Replicated::product_cost(std::size_t count, int ring) const {
  return {kParties * round_up(count * ring, 8), 0, 1};
}

Cost Replicated::compose_cost(std::size_t count, std::span<const std::int64_t> weights, int ring) const {
  return inject_cost({}, count, weights, ring) + product_cost(count, ring);
}

}  // namespace tercet::exact
