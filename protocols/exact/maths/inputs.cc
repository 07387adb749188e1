#include "protocols/exact/maths/inputs.h"

#include <algorithm>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/exact/gates.h"

namespace tercet::exact {
namespace {

/// One-hots cost little for each element, so their tiles are larger.
constexpr std::size_t kOneHotsPerElement = 12;

Function wrapped_below(std::size_t rows) {
  const auto build = [rows](Circuit& circuit, Wires id) {
    if (rows >> id.size() != 0) return id;
    const Wires less = difference(circuit, id, constant(rows, id.size()));
    for (std::size_t i = 0; i < id.size(); ++i) id[i] ^= circuit.both(less.back(), id[i] ^ less[i]);
    return id;
  };
  return {concat("wrap ", rows), build};
}

/// `multiply` takes a row for each id to the table's.
Number look_up(Scheme& scheme, const Number& ids, std::size_t rows, int ring,
               const std::function<Number(const Number&)>& multiply) {
  return in_tiles(scheme, ids.size(), divide_up(rows, kOneHotsPerElement),
                  [&](std::size_t first, std::size_t count) {
                    const Bits valid =
                        read_low_bits(scheme, ids.slice(first, count), index_bits(rows), wrapped_below(rows));
                    return multiply(one_hots(scheme, valid, rows, ring));
                  });
}

}  // namespace

Bits padding_after(Scheme& scheme, const Number& lengths, std::size_t tokens) {
  const int width = index_bits(tokens);
  const Bits last = read_low_bits(scheme, scheme.ring().affine(lengths, 1, -1), width);
  Indices places(lengths.size() * tokens);
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = i % tokens;
  const Function is_less = {
      "less", [](Circuit& circuit, const Wires& bits) {
        const std::size_t half = bits.size() / 2;
        return Wires{~difference(circuit, part(bits, 0, half), from(bits, half)).back()};
      }};
  return scheme.evaluate(
      is_less, {scheme.take(last, Runs(lengths.size(), tokens).owners()), scheme.known_bits(places, width)});
}

Number one_hots(Scheme& scheme, const Bits& indices, std::size_t size, int ring, std::size_t run) {
  // A one-hot is the outer product of those of the index's high and low halves.
  const std::size_t low_bits = indices.planes() / 2;
  const std::size_t lows = std::size_t{1} << low_bits;
  const std::size_t highs = divide_up(size, lows);
  const Function halves = {concat("halves ", highs), [&](Circuit& circuit, const Wires& bits) {
                             return joined(part(one_hot(circuit, from(bits, low_bits)), 0, highs),
                                           one_hot(circuit, part(bits, 0, low_bits)));
                           }};
  const Bits planes = scheme.evaluate(halves, {indices});
  Indices sources;
  for (const auto& [first, count] : {std::pair{std::size_t{0}, highs}, std::pair{highs, lows}}) {
    for (std::size_t i = 0; i < indices.count * count; ++i)
      sources.push_back((first + i / run % count) * 64 * planes.words() + i / run / count * run + i % run);
  }
  const Number both = compose_unsigned(scheme, scheme.take(planes.merged(highs + lows), sources), ring);
  const Number products = scheme.multiply(both.slice(0, indices.count * highs),
                                          both.slice(indices.count * highs, indices.count * lows),
                                          {indices.count / run, highs, lows, run}, ring);
  return scheme.gather(products, {{indices.count / run, highs * lows}, {size, 1}});
}

Number look_up_rows(Scheme& scheme, const Number& ids, const Number& table, std::size_t rows, int ring) {
  return look_up(scheme, ids, rows, ring, [&](const Number& choices) {
    return scheme.multiply(choices, table, {1, choices.size() / rows, table.size() / rows, rows}, ring);
  });
}

Number look_up_rows(Scheme& scheme, const Number& ids, const PublicMatrix& table, int ring) {
  return look_up(scheme, ids, table.shorts.shape.depth, ring,
                 [&](const Number& choices) { return scheme.multiply(choices, table, ring); });
}

}  // namespace tercet::exact
