#include "protocols/exact/injection.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::exact {
namespace {

/// The planes that one party multiplies, and the ring that their products need.
struct Third {
  Third(Algebra algebra, std::span<const std::int64_t> weights, int whole_ring, std::size_t index)
      : first(weights.size() * index / kParties), planes(weights.size() * (index + 1) / kParties - first) {
    // A product is doubled, and then multiplied by its weight.
    for (const std::int64_t weight : weights.subspan(first, planes))
      ring = std::max(ring, whole_ring - 1 - std::countr_zero(static_cast<Word>(weight)));
    if (algebra.field) ring = mersenne::kBits;
  }

  std::size_t first;
  std::size_t planes;
  int ring = 1;
};

PlaneReader reader_of(const Bits& bits, std::size_t first_plane) {
  return {bits.slice(first_plane, 1).parts.source(), static_cast<std::uint32_t>(bits.count), bits.words()};
}

}  // namespace

Neighbours<Buffer> draw_elements(Session& session, Algebra algebra, std::size_t previous, std::size_t next) {
  if (!algebra.field) return session.draw(previous, next);
  const auto reduced = [&](const Buffer& words) {
    if (words.size() == 0) return words;
    Buffer elements = session.device().allocate(words.size() / 2);
    launch(session.device(), IntoField{words.data(), elements.data()}, elements.size(), 4);
    return elements;
  };
  const Neighbours<Buffer> words = session.draw(2 * previous, 2 * next);
  return {reduced(words.previous), reduced(words.next)};
}

Injected inject(Session& session, Verifier* verifier, Algebra algebra, const Bits& bits,
                std::span<const std::int64_t> weights, int ring, int turn) {
  check_ring(ring);
  ensure(weights.size() == bits.planes(), "bits and their weights differ in number");
  Device& device = session.device();
  const std::size_t count = bits.count;
  // By this party's place in them: its own, the previous party's, and the next party's.
  const auto third_at = [&](int place) {
    return Third(algebra, weights, ring, (session.party() + kParties - place + turn) % kParties);
  };
  const std::array thirds = {third_at(0), third_at(1), third_at(2)};

  const Neighbours<Buffer> pads =
      draw_elements(session, algebra, thirds[1].planes * count, thirds[0].planes * count);
  Buffer own;
  if (thirds[0].planes > 0) {
    own = device.allocate(pads.next.size());
    launch(device,
           HideBitProducts{algebra, reader_of(bits, thirds[0].first), pads.next.data(), ones(thirds[0].ring),
                           own.data()},
           own.size(), 4);
  }
  const Buffer received =
      session.pass_words(own, thirds[0].ring, thirds[2].planes * count, thirds[2].ring, algebra);

  // The weights, and then for each part those of the planes in which it is the third component.
  Indices table(3 * weights.size());
  for (std::size_t plane = 0; plane < weights.size(); ++plane)
    table[plane] = algebra.from_signed(weights[plane]);
  for (int part = 0; part < 2; ++part) {
    const Third& third = thirds.at(2 - part);
    std::copy_n(&table[third.first], third.planes, &table[(1 + part) * weights.size() + third.first]);
  }
  const Buffer list = device.upload_words(table);
  const std::size_t size = element_count({weights.size(), count});
  Injected out = {Parts::allocate(device, 2, size),
                  Parts::allocate(device, 2, size),
                  Parts::allocate(device, 2, count),
                  {.sums = count, .terms = weights.size(), .term_stride = count}};
  launch(device,
         WeighBits{algebra,
                   reader_of(bits, 0),
                   weights.size(),
                   {{list.data() + weights.size(), list.data() + 2 * weights.size()}},
                   out.linear.target()},
         count, 4 * weights.size());

  const std::array<Parts, kParties> products = {
      {{{own, pads.next}}, {{pads.previous, {}}}, {{Buffer{}, received}}}};
  // In the same order at every party, as the verifier needs.
  for (int multiplier = 0; multiplier < kParties; ++multiplier) {
    const int place = (session.party() + kParties - multiplier) % kParties;
    const Third& third = thirds.at(place);
    const std::size_t elements = third.planes * count;
    if (elements == 0) continue;
    Claims claims = {.z = products.at(place), .layout = {.sums = elements}, .ring = third.ring};
    if (verifier != nullptr) {
      claims.x = Parts::allocate(device, 2, elements);
      claims.y = Parts::allocate(device, 2, elements);
      if (place > 0) claims.z.words.at(2 - place) = device.zeros(elements);
    }
    launch(
        device,
        BitFactors{algebra, reader_of(bits, third.first), place, claims.z.source(), list.data() + third.first,
                   out.x.slice(third.first * count, elements).target(),
                   out.y.slice(third.first * count, elements).target(), claims.x.target(), claims.y.target()},
        elements, 12);
    if (verifier != nullptr) verifier->claim_products(std::move(claims));
  }
  return out;
}

Cost inject_cost(Algebra algebra, std::size_t count, std::span<const std::int64_t> weights, int ring) {
  Cost cost = {.rounds = 1};
  for (std::size_t index = 0; index < kParties; ++index) {
    const Third third(algebra, weights, ring, index);
    cost.online_bits += round_up(third.planes * count * third.ring, 8);
  }
  return cost;
}

}  // namespace tercet::exact
