#pragma once

#include "protocols/exact/maths/rounding.h"
#include "protocols/operations.h"

namespace tercet::exact {

/// The bits of the place of the largest of each row of `width`. The earliest wins a tie.
Bits top_places(Scheme& scheme, const Fixed& logits, std::size_t width);

/// The next token for each row of `logits`. `draws` has a word for each row. They and the result are numbers
/// of scheme.ring(), and the result's ring has index_bits() of the vocabulary.
Number sample(Scheme& scheme, const Fixed& logits, const Sampling& sampling, const Number& draws);

/// About how many bits that sends for one row.
std::size_t sampling_bits(const Format& logits, std::size_t vocabulary, const Sampling& sampling);

}  // namespace tercet::exact
