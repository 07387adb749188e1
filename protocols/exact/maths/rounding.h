#pragma once

// Fixed point over a Scheme. Every rounding is to the nearest, with halves going up.

#include "protocols/exact/scheme.h"
#include "protocols/plan.h"

namespace tercet::exact {

/// Numbers that fit a format, in a ring at least one bit wider.
struct Fixed {
  Number number;
  Format format;

  [[nodiscard]] std::size_t size() const { return number.size(); }
  [[nodiscard]] Fixed slice(std::size_t first, std::size_t size) const {
    return {number.slice(first, size), format};
  }
};

/// The ring in which numbers of a format can be rounded with no widening first.
inline int ring_of(const Format& format) {
  return format.bits + 2;
}

/// The format of what has `fraction` bits and is to be rounded to `format`. One bit more is its ring.
inline Format before_rounding(const Format& format, int fraction) {
  return {format.bits + fraction - format.fraction, fraction};
}

/// The same numbers in at least `ring`.
Number widen(Scheme& scheme, const Fixed& x, int ring);

/// Once rounded, they must fit `format`.
Fixed round(Scheme& scheme, const Fixed& x, const Format& format, int ring);

/// Rounds, adds 2^(format.bits − 1) so that nothing is negative, and splits that. `ring` is the quotient's.
Split split_rounded(Scheme& scheme, Fixed x, const Format& format, int ring, const Function& function);

/// The quotient of that split, less what was added.
Number rounded_quotient(Scheme& scheme, const Split& split);

/// Gives its inputs.
Function same_bits();

/// The planes as the bits of numbers that are not negative, lowest first.
Number compose_unsigned(Scheme& scheme, const Bits& bits, int ring);

/// `function` of the low bits of numbers of scheme.ring(), whatever their other bits.
Bits read_low_bits(Scheme& scheme, const Number& words, int width, const Function& function = same_bits());

/// The low `bits` of such numbers, read as two's complement, as numbers of the scheme.
Number from_ring(Scheme& scheme, const Number& words, int bits, int ring);

/// As numbers of scheme.ring().
Number to_ring(Scheme& scheme, const Fixed& x, int ring);

/// An element-wise function takes at most this many elements at once, which bounds its memory.
inline constexpr std::size_t kTileElements = std::size_t{3} << 17;

/// Joins what `function` gives for each tile of `count` things of `each` elements.
Number in_tiles(Scheme& scheme, std::size_t count, std::size_t each,
                const std::function<Number(std::size_t first, std::size_t count)>& function);

/// Scheme::together() if the strands' `elements` make no more than a tile, and otherwise one by one.
void side_by_side(Scheme& scheme, std::size_t elements, const Strands& strands);

}  // namespace tercet::exact
