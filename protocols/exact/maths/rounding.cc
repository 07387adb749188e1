#include "protocols/exact/maths/rounding.h"

#include <algorithm>

namespace tercet::exact {
namespace {

std::int64_t power(int exponent) {
  return std::int64_t{1} << exponent;
}

Integers place_values(std::size_t planes) {
  Integers weights(planes);
  for (std::size_t plane = 0; plane < planes; ++plane)
    weights[plane] = static_cast<std::int64_t>(Word{1} << plane);
  return weights;
}

/// The ring of `x` must be wide enough.
Split offset_and_split(Scheme& scheme, const Number& x, const Cut& cut, const Function& function = {}) {
  const std::int64_t half = cut.drop == 0 ? 0 : power(cut.drop - 1);
  return scheme.split(scheme.affine(x, 1, power(cut.width - 1) + half), cut, function);
}

}  // namespace

Number widen(Scheme& scheme, const Fixed& x, int ring) {
  if (x.number.ring >= ring) return x.number;
  return in_tiles(scheme, x.size(), 1, [&](std::size_t first, std::size_t count) {
    return rounded_quotient(scheme, offset_and_split(scheme, x.number.slice(first, count),
                                                     {.width = x.format.bits, .ring = ring}));
  });
}

Fixed round(Scheme& scheme, const Fixed& x, const Format& format, int ring) {
  const int drop = x.format.fraction - format.fraction;
  if (drop <= 0) return {scheme.affine(widen(scheme, x, ring + drop), power(-drop)), format};
  const Format reached = {std::min(format.bits, std::max(x.format.bits - drop, 0) + 1), format.fraction};
  return {in_tiles(scheme, x.size(), 1,
                   [&](std::size_t first, std::size_t count) {
                     return rounded_quotient(scheme,
                                             split_rounded(scheme, x.slice(first, count), reached, ring, {}));
                   }),
          format};
}

Split split_rounded(Scheme& scheme, Fixed x, const Format& format, int ring, const Function& function) {
  if (x.format.fraction < format.fraction) x = round(scheme, x, format, format.bits + 1);
  const int drop = x.format.fraction - format.fraction;
  const int width = format.bits + drop;
  return offset_and_split(scheme, widen(scheme, x, width + (ring > 0 ? 1 : 0)), {width, drop, ring},
                          function);
}

Number rounded_quotient(Scheme& scheme, const Split& split) {
  return scheme.affine(scheme.quotient(split), 1, -power(split.cut.width - split.cut.drop - 1));
}

Function same_bits() {
  return {"same", [](Circuit&, const Wires& bits) { return bits; }};
}

Number compose_unsigned(Scheme& scheme, const Bits& bits, int ring) {
  return scheme.compose(bits, place_values(bits.planes()), ring);
}

Bits read_low_bits(Scheme& scheme, const Number& words, int width, const Function& function) {
  return scheme.ring().split(words, {.width = width, .modular = true}, function).bits;
}

Number from_ring(Scheme& scheme, const Number& words, int bits, int ring) {
  Integers weights = place_values(bits);
  weights.back() = -weights.back();
  return in_tiles(scheme, words.size(), 1, [&](std::size_t first, std::size_t count) {
    return scheme.compose(read_low_bits(scheme, words.slice(first, count), bits), weights, ring);
  });
}

Number to_ring(Scheme& scheme, const Fixed& x, int ring) {
  Scheme& other = scheme.ring();
  if (&other == &scheme) return widen(scheme, x, ring);
  std::vector<Number> tiles;
  for (std::size_t first = 0; first < x.size(); first += kTileElements) {
    const Fixed tile = x.slice(first, std::min(kTileElements, x.size() - first));
    const Bits bits = split_rounded(scheme, tile, x.format, 0, same_bits()).bits;
    tiles.push_back(other.affine(compose_unsigned(other, bits, ring), 1, -power(x.format.bits - 1)));
  }
  return other.join(tiles);
}

Number in_tiles(Scheme& scheme, std::size_t count, std::size_t each,
                const std::function<Number(std::size_t first, std::size_t count)>& function) {
  const std::size_t most = divide_up(count, divide_up(count * each, kTileElements));
  std::vector<Number> tiles;
  for (std::size_t first = 0; first < count; first += most) {
    if (first > 0) scheme.settle();
    tiles.push_back(function(first, std::min(most, count - first)));
  }
  return scheme.join(tiles);
}

void side_by_side(Scheme& scheme, std::size_t elements, const Strands& strands) {
  if (elements <= kTileElements) return scheme.together(strands);
  for (const auto& strand : strands) {
    strand();
    scheme.settle();
  }
}

}  // namespace tercet::exact
