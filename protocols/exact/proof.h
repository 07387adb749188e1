#pragma once

// The proof that every party's terms of many products were right. docs/protocols.md has the argument.

#include <functional>

#include "protocols/cost.h"
#include "protocols/exact/session.h"

namespace tercet::exact {

/// That each word of z is a sum of products of words of x and y. See ClaimReader.
struct Claims {
  Parts x;
  Parts y;
  Parts z;
  DotLayout layout;
  int ring = 64;
  Buffer term_starts;
  Buffer gate_of_term;
};

/// Claims that are put into that form only once their messages are fixed and a coin has been tossed. They may
/// use the coin's keystreams `stream` and `stream` + 1.
struct PendingClaims {
  std::size_t terms = 0;  ///< How many products they will have. A word of bits has eight.
  std::function<Claims(const Key& coin, std::uint64_t stream)> make;
};

/// A key that no party could foresee before the previous party had received all that it has sent so far. One
/// round. Throws `cheating` if the two neighbours' accounts of it differ.
Key toss(Session& session);

/// These throw `cheating` unless all the claims hold, or else with a chance below 2^−52. What they open
/// depends on no secret, whatever a party has done. The first is modulo 2^ring, and the second on bits.
void prove_integers(Session& session, std::span<const PendingClaims> pending);
void prove_bits(Session& session, std::span<const PendingClaims> pending);

Cost prove_integers_cost(std::size_t terms);
Cost prove_bits_cost(std::size_t terms);

}  // namespace tercet::exact
