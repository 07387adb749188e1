#pragma once

// A weight that every party may see, as the words that are sent, stored and hashed. A plain weight has a word
// for each number. A matrix or a table has a word for each row's scale, and then a short for each number,
// four to a word. A number is its short times its row's scale, in the last place of the plan's format.

#include <span>

#include "core/portable.h"
#include "protocols/weights.h"

namespace tercet {

/// Rounds each row to multiples of the least power of two under which its numbers are shorts.
void round_to_shorts(Weight& weight);

/// A matrix or a table must have been through round_to_shorts().
std::vector<Word> encode_public(const Weight& weight, WeightUse use, int fraction);

/// How many words that gives.
std::size_t public_words(std::size_t rows, std::size_t columns, WeightUse use);

/// In hexadecimal.
std::string digest_of_public(std::span<const Word> words);

}  // namespace tercet
