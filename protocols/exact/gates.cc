#include "protocols/exact/gates.h"

#include <bit>

#include "core/error.h"

namespace tercet::exact {
namespace {

/// Turns each item into the combination of all up to it. Item i of a block's upper half is combined with the
/// whole of its lower half, in blocks that double.
template <class Item, class Combine>
void scan(std::vector<Item>& items, const Combine& combine) {
  for (std::size_t half = 1; half < items.size(); half *= 2) {
    for (std::size_t i = half; i < items.size(); ++i) {
      if ((i & half) != 0) items[i] = combine(items[i / half * half - 1], items[i]);
    }
  }
}

/// Entry i is the AND of the wires that i's bits pick.
Wires monomials(Circuit& circuit, const Wires& wires) {
  if (wires.empty()) return {Wire::constant(true)};
  if (wires.size() == 1) return {Wire::constant(true), wires[0]};
  const Wires low = monomials(circuit, part(wires, 0, wires.size() / 2));
  Wires all;
  for (const Wire& high : monomials(circuit, from(wires, wires.size() / 2)))
    all = joined(std::move(all), only_if(circuit, high, low));
  return all;
}

}  // namespace

Wires part(const Wires& wires, std::size_t first, std::size_t count) {
  ensure(first + count <= wires.size(), "a circuit reads beyond its wires");
  const auto some = std::span(wires).subspan(first, count);
  return {some.begin(), some.end()};
}

Wires from(const Wires& wires, std::size_t first) {
  return first < wires.size() ? part(wires, first, wires.size() - first) : Wires{};
}

Wires joined(Wires low, const Wires& high) {
  low.insert(low.end(), high.begin(), high.end());
  return low;
}

Wires constant(Word value, std::size_t bits) {
  Wires wires(bits);
  for (std::size_t i = 0; i < bits; ++i) wires[i] = Wire::constant(((value >> i) & 1) != 0);
  return wires;
}

Wires flipped(Wires wires, const Wire& flip) {
  for (Wire& wire : wires) wire ^= flip;
  return wires;
}

Wires carries(Circuit& circuit, const Wires& a, const Wires& b, const Wire& carry) {
  ensure(a.size() == b.size() && !a.empty(), "numbers of different widths were added");
  struct Stretch {
    Wire makes;
    Wire passes;
  };
  std::vector<Stretch> stretches = {{circuit.both(a[0] ^ carry, b[0] ^ carry) ^ carry, {}}};
  for (std::size_t i = 1; i < a.size(); ++i) stretches.push_back({circuit.both(a[i], b[i]), a[i] ^ b[i]});
  scan(stretches, [&](const Stretch& low, const Stretch& high) {
    return Stretch{high.makes ^ circuit.both(high.passes, low.makes), circuit.both(high.passes, low.passes)};
  });
  Wires all = {carry};
  for (const Stretch& stretch : stretches) all.push_back(stretch.makes);
  return all;
}

Wires sum_bits(const Wires& a, const Wires& b, const Wires& carries) {
  Wires sum = carries;
  for (std::size_t i = 0; i < a.size(); ++i) sum[i] ^= a[i] ^ b[i];
  return sum;
}

Wires difference(Circuit& circuit, const Wires& a, const Wires& b) {
  const Wires inverse = flipped(b);
  return sum_bits(a, inverse, carries(circuit, a, inverse, Wire::constant(true)));
}

Wire none_set(Circuit& circuit, const Wires& wires) {
  if (wires.empty()) return Wire::constant(true);
  Wires clear = flipped(wires);
  scan(clear, [&](const Wire& low, const Wire& high) { return circuit.both(low, high); });
  return clear.back();
}

Wires only_if(Circuit& circuit, const Wire& condition, Wires wires) {
  for (Wire& wire : wires) wire = circuit.both(condition, wire);
  return wires;
}

Wires one_hot(Circuit& circuit, const Wires& index, const Wire& enabled) {
  if (index.empty()) return {enabled};
  if (index.size() == 1) {
    const Wire set = circuit.both(index[0], enabled);
    return {enabled ^ set, set};
  }
  const std::size_t half = (index.size() + 1) / 2;
  const Wires low = one_hot(circuit, part(index, 0, half));
  Wires all;
  for (const Wire& high : one_hot(circuit, from(index, half), enabled))
    all = joined(std::move(all), only_if(circuit, high, low));
  return all;
}

Wires leading_one(Circuit& circuit, const Wires& wires) {
  Wires clear = flipped({wires.rbegin(), wires.rend()});
  scan(clear, [&](const Wire& above, const Wire& below) { return circuit.both(above, below); });
  Wires lead(wires.size());
  for (std::size_t i = 0; i < wires.size(); ++i)
    lead[wires.size() - 1 - i] = clear[i] ^ (i == 0 ? Wire::constant(true) : clear[i - 1]);
  return lead;
}

Wires shifted_by(Circuit& circuit, const Wires& value, const Wires& places, std::ptrdiff_t first,
                 std::size_t count) {
  Wires bits;
  for (std::ptrdiff_t bit = first; std::ssize(bits) < static_cast<std::ptrdiff_t>(count); ++bit) {
    Circuit::Terms terms;
    for (std::ptrdiff_t i = 0; i < std::ssize(places); ++i) {
      if (bit - i >= 0 && bit - i < std::ssize(value)) terms.push_back({places[i], value[bit - i]});
    }
    bits.push_back(circuit.gate(std::move(terms)));
  }
  return bits;
}

Wires look_up(Circuit& circuit, const Wires& index, std::size_t bits,
              const std::function<Word(Word)>& table) {
  // Each bit of the entry is a polynomial in those of the index. These are its coefficients.
  std::vector<Word> coefficients(std::size_t{1} << index.size());
  for (std::size_t i = 0; i < coefficients.size(); ++i) {
    coefficients[i] = table(i);
    ensure(coefficients[i] >> bits == 0, "a table's entry does not fit its bits");
  }
  for (std::size_t step = 1; step < coefficients.size(); step *= 2) {
    for (std::size_t i = 0; i < coefficients.size(); ++i) {
      if ((i & step) != 0) coefficients[i] ^= coefficients[i - step];
    }
  }

  const std::size_t half = (index.size() + 1) / 2;
  const Wires low = monomials(circuit, part(index, 0, half));
  const Wires high = monomials(circuit, from(index, half));
  Wires entry;
  for (std::size_t bit = 0; bit < bits; ++bit) {
    Circuit::Terms terms;
    for (std::size_t i = 0; i < high.size(); ++i) {
      Wire sum;
      for (std::size_t j = 0; j < low.size(); ++j) {
        if (((coefficients[i * low.size() + j] >> bit) & 1) != 0) sum ^= low[j];
      }
      terms.push_back({high[i], std::move(sum)});
    }
    entry.push_back(circuit.gate(std::move(terms)));
  }
  return entry;
}

}  // namespace tercet::exact
