#pragma once

// Comparisons on shares. All are exact. An evaluator receives only values under fresh pads, and the helper
// nothing.

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "protocols/masked/tournament.h"
#include "sharing/masked/rows.h"

namespace tercet::masked {

/// Terms, modulo 2^ring, of 1 where `x` is negative and 0 elsewhere. `x` has up to 43 bits.
Terms sign_bits(Session& session, const Masked& x, int ring);
Cost sign_bits_cost(int bits, int ring);  ///< For one element.

/// The same for any ring of `x` from 8 bits, in twice the rounds. From about 30 bits it sends less too.
Terms wide_sign_bits(Session& session, const Masked& x, int ring);
Cost wide_sign_bits_cost(int bits, int ring);

/// One level of a tournament. level_cost() gives the cost.
Masked largest_of_groups(Session& session, const Masked& x, Level level, int carried);

/// The largest of each row. Values need only differ from one another by less than half the ring. The rounds
/// depend on the longest row, and not on how many there are.
Masked largest(Session& session, const Masked& x, const Rows& rows, const Tournament& tournament);

/// For one row of `width`, with `bits` left after the drop.
Cost largest_cost(std::size_t width, std::size_t longest, int bits, const Tournament& tournament = {});

/// For each row, a whole number less than 1 from its largest value.
inline Masked row_max(Session& session, const Masked& x, const Rows& rows, std::size_t round_worth = 0) {
  return largest(session, x, rows, {.drop = x.fraction, .round_worth = round_worth});
}

}  // namespace tercet::masked
