#include <numeric>

#include "protocols/exact/gates.h"
#include "protocols/exact/maths/rounding.h"
#include "tests/protocols/rig/exact_rig.h"

namespace tercet::test {
namespace {

using exact::Number;
using exact::Scheme;

/// Both ends of [0, 2^width), and numbers of every magnitude near each.
Numbers unsigned_numbers(int width, std::size_t count, int seed = 1) {
  Numbers numbers = numbers_below(std::int64_t{1} << std::min(width, 62), count, seed);
  for (std::int64_t& number : numbers) number = static_cast<std::int64_t>(low_bits(number, width));
  return numbers;
}

void append(Numbers& numbers, std::size_t count, const std::function<std::int64_t(std::size_t)>& each) {
  for (std::size_t i = 0; i < count; ++i) numbers.push_back(each(i));
}

/// Places that run backwards, with a gap at every fifth.
exact::Indices places_in(std::size_t count) {
  exact::Indices places;
  for (std::size_t i = 0; i < count + 2; ++i)
    places.push_back(i % 5 == 1 ? exact::kNowhere : (3 * count - i) % count);
  return places;
}

ExactCase local_steps(std::size_t rows) {
  const Numbers x = numbers_below(std::int64_t{1} << 50, 3 * rows);
  const Numbers y = numbers_below(std::int64_t{1} << 50, rows, 2);
  const Numbers factors = {-500, 0, 7};
  const exact::Indices places = places_in(rows);
  Numbers expected = x;
  append(expected, x.size(), [&](std::size_t i) { return x[i] - 6 * y[i / 3]; });
  append(expected, x.size(), [&](std::size_t i) { return -3 * x[i] - 19; });
  append(expected, x.size(), [&](std::size_t i) { return x[i] * factors[i % 3]; });
  append(expected, rows, [&](std::size_t i) { return x[3 * i] + x[3 * i + 1] + x[3 * i + 2]; });
  append(expected, x.size(), [&](std::size_t i) { return std::reduce(&x[i - i % 3], &x[i] + 1); });
  append(expected, x.size(), [&](std::size_t i) { return x[i % rows * 3 + i / rows]; });
  append(expected, places.size(), [&](std::size_t i) { return places[i] < rows ? y[places[i]] : 0; });
  append(expected, 4 * rows, [&](std::size_t i) { return i < rows ? y[i] : x[i - rows]; });
  append(expected, rows, [&](std::size_t i) { return y[i] & 0x1FFF; });
  append(expected, places.size(), [&](std::size_t i) { return places[i] < rows ? y[places[i]] & 0x7F : 0; });
  const auto program = [=](ExactParty& party) {
    const Scheme& scheme = party.scheme;
    const Number a = party.number(x, 61);
    const Number b = party.number(y, 60);
    party.show(scheme.known(x));
    party.show(scheme.add(a, b, each_column(3), -6));
    party.show(scheme.affine(a, -3, -19));
    party.show(scheme.times(a, factors, each_row(3)));
    party.show(scheme.sums(a, {rows, 3}));
    party.show(scheme.running_sums(a, {rows, 3}));
    party.show(scheme.gather(a, {{3, 1}, {rows, 3}}));
    party.show(scheme.take(b, places));
    party.show(scheme.join(std::array{b, a}));
    party.show(scheme.known_bits({y.begin(), y.end()}, 13));
    party.show(scheme.take(party.bits(y, 7), places));
  };
  return {"local_steps", program, expected, {{0, 0}}};
}

/// Factors whose sums of `terms` products reach the ends of a ring, or of the field.
Numbers factors_for(int ring, std::size_t terms, std::size_t count, int seed) {
  const int bits = (std::min(ring, 61) - 1 - static_cast<int>(std::bit_width(terms - 1))) / 2;
  return numbers_below(std::int64_t{1} << bits, count, seed);
}

ExactCase dots(std::size_t count, std::size_t width, int ring) {
  const Numbers x = factors_for(ring, width, count * width, 1);
  const Numbers y = factors_for(ring, width, count * width, 2);
  Numbers expected(count);
  for (std::size_t i = 0; i < x.size(); ++i) expected[i / width] += x[i] * y[i];
  const auto program = [=](ExactParty& party) {
    const Number a = party.number(x, ring);
    const Number b = party.number(y, ring);
    party.show(width == 1 ? party.scheme.product(a, b, ring) : party.scheme.dots(a, b, width, ring));
    party.declared = party.scheme.product_cost(count, ring);
  };
  return {concat("dots_of_", width, "_in_", ring), program, expected, {{count * width, 0}}};
}

ExactCase matrices(const char* name, const exact::ProductShape& shape, int ring) {
  const std::size_t depth = shape.depth;
  const Numbers x = factors_for(ring, depth, shape.batch * shape.rows * depth, 1);
  const Numbers w = factors_for(ring, depth, shape.batch * shape.columns * depth, 2);
  Numbers expected;
  append(expected, shape.batch * shape.rows * shape.columns, [&](std::size_t i) {
    const std::size_t row = i / shape.columns;
    const std::size_t column = row / shape.rows * shape.columns + i % shape.columns;
    return std::inner_product(&x[row * depth], &x[row * depth] + depth, &w[column * depth], std::int64_t{0});
  });
  const auto program = [=](ExactParty& party) {
    const Number left = party.number(x, ring);
    party.show(party.scheme.multiply(left, party.number(w, ring), shape, ring));
    party.declared = party.scheme.product_cost(expected.size(), ring);
  };
  return {name, program, expected, {{proof_terms(shape), 0}}};
}

/// Two levels, with a gate of two terms in the first.
ExactCase circuit(std::size_t count) {
  const Numbers x = unsigned_numbers(5, count);
  Numbers expected;
  append(expected, count, [&](std::size_t i) {
    const auto bit = [&](int place) { return x[i] >> place & 1; };
    const std::int64_t sum = (bit(0) & bit(1)) ^ (bit(2) & (1 - bit(3)));
    return sum + 2 * (sum | bit(4)) + 4 * (bit(0) ^ bit(4)) + 8;
  });
  const auto build = [](exact::Circuit& gates, const exact::Wires& in) {
    const exact::Wire sum = gates.gate({{in[0], in[1]}, {in[2], ~in[3]}});
    return exact::Wires{sum, gates.either(sum, in[4]), in[0] ^ in[4], exact::Wire::constant(true)};
  };
  const auto program = [=](ExactParty& party) {
    const exact::Bits bits = party.bits(x, 5);
    party.show(party.scheme.evaluate({"two levels", build}, {bits.slice(0, 2), bits.slice(2, 3)}));
    party.declared = {round_up(count, 64) * 2 * kParties, 0, 2};
  };
  return {"circuit", program, expected, {{0, 3 * round_up(count, 64) / 8}}};
}

ExactCase compose(std::size_t count, const Numbers& weights, int ring) {
  const int planes = static_cast<int>(weights.size());
  const Numbers x = unsigned_numbers(planes, count);
  Numbers expected(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (int plane = 0; plane < planes; ++plane) expected[i] += (x[i] >> plane & 1) * weights[plane];
  }
  const auto program = [=](ExactParty& party) {
    party.show(party.scheme.compose(party.bits(x, planes), weights, ring));
    party.declared = party.scheme.compose_cost(count, weights, ring);
  };
  return {concat("compose_", planes), program, expected, {{2 * count * planes, 0}}};
}

/// The quotient's bits, and then the quotient if the cut has one.
ExactCase split(std::size_t count, int ring, const exact::Cut& cut) {
  const Numbers x = cut.modular ? numbers_below(INT64_MAX, count) : unsigned_numbers(cut.width, count);
  Numbers expected;
  append(expected, count, [&](std::size_t i) { return low_bits(x[i], cut.width) >> cut.drop; });
  if (cut.ring > 0) append(expected, count, [&](std::size_t i) { return to_signed(x[i] >> cut.drop, 64); });
  const auto program = [=](ExactParty& party) {
    Scheme& scheme = cut.modular ? party.scheme.ring() : party.scheme;
    const Number number = cut.modular ? party.words(x, ring) : party.number(x, ring);
    const exact::Split taken = scheme.split(number, cut, exact::same_bits());
    party.show(taken.bits);
    if (cut.ring > 0) party.show(scheme.quotient(taken));
    party.declared = scheme.split_cost(count, number.ring, cut, exact::same_bits());
  };
  return {concat("split_", cut.width, "_", cut.drop, "_", cut.ring), program, expected};
}

ExactCase in_and_out(std::size_t count) {
  const Numbers x = numbers_below(std::int64_t{1} << 22, count);
  const auto program = [=](ExactParty& party) {
    party.show(party.scheme.deliver(party.scheme.input(party.components(x)), 23, 0));
  };
  return {"in_and_out", program, x};
}

}  // namespace

std::vector<ExactCase> exact_cases(std::size_t count) {
  Numbers places;
  append(places, 60, [](std::size_t i) { return (i == 59 ? -1 : 1) * (std::int64_t{1} << i); });
  return {local_steps(count),
          dots(count, 1, 64),
          dots(count, 1, 3),
          dots(count, 7, 37),
          matrices("tall_matrices", {2, count, 3, 5}, 64),
          matrices("wide_matrices", {2, 2, count, 7}, 43),
          matrices("one_row", {1, 1, 5, count}, 50),
          circuit(count),
          compose(count, {-1}, 1),
          compose(count, {6, -1000}, 11),
          compose(count, places, 64),
          split(count, 60, {.width = 60}),
          split(count, 64, {.width = 64, .modular = true}),
          split(count, 25, {23, 7, 18}),
          split(count, 24, {23, 7, 50}),
          split(count, 2, {1, 0, 64}),
          split(count, 61, {60, 59, 64}),
          split(count, 64, {60, 1, 63}),
          in_and_out(count)};
}

}  // namespace tercet::test
