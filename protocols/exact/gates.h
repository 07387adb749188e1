#pragma once

// The pieces that circuits are built from, each of logarithmic depth. What no output needs costs nothing.

#include "protocols/exact/circuit.h"

namespace tercet::exact {

Wires part(const Wires& wires, std::size_t first, std::size_t count);
Wires from(const Wires& wires, std::size_t first);
Wires joined(Wires low, const Wires& high);
Wires constant(Word value, std::size_t bits);

/// Each wire XOR `flip`, or each inverted.
Wires flipped(Wires wires, const Wire& flip = Wire::constant(true));

/// The carry into each place of a + b + `carry`, and last the one out of the top.
Wires carries(Circuit& circuit, const Wires& a, const Wires& b, const Wire& carry = {});

/// The bits of that sum, from its carries. It has one more than a.
Wires sum_bits(const Wires& a, const Wires& b, const Wires& carries);

/// a − b, and last a bit that is set unless a < b. Both are unsigned.
Wires difference(Circuit& circuit, const Wires& a, const Wires& b);

Wire none_set(Circuit& circuit, const Wires& wires);

/// Each wire AND `condition`.
Wires only_if(Circuit& circuit, const Wire& condition, Wires wires);

/// Wire i is set just when `index` is i and `enabled` is set.
Wires one_hot(Circuit& circuit, const Wires& index, const Wire& enabled = Wire::constant(true));

/// Keeps only the highest bit that is set.
Wires leading_one(Circuit& circuit, const Wires& wires);

/// Bits `first` to `first + count` of value · 2^i, where `places` is a one-hot of i. All zeros if it is.
Wires shifted_by(Circuit& circuit, const Wires& value, const Wires& places, std::ptrdiff_t first,
                 std::size_t count);

/// The entry of a public table, in `bits` bits. An index of n bits takes about 2^(n/2 + 1) gates.
Wires look_up(Circuit& circuit, const Wires& index, std::size_t bits, const std::function<Word(Word)>& table);

}  // namespace tercet::exact
