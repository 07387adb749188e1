#pragma once

// Element-wise products. They are formed in up to 128 bits, so the Open that rounds them gives an operand in
// whatever ring the next matrix product needs. An evaluator receives only values under fresh pads, and the
// helper nothing. Costs are for one element.

#include "protocols/cost.h"
#include "protocols/masked/inverse.h"
#include "protocols/masked/result_rings.h"

namespace tercet::masked {

/// What a product is to become: an operand, or else terms of a value that is small in `bits`.
struct Target {
  int fraction = 0;
  int ring = kFullRing;
  int bits = 0;
};

Target target_for(const Format& result, Need need);

/// Rows of values that fit `format`, each to be multiplied by one number with `factor_fraction` bits.
struct Scaling {
  Format format;
  int factor_fraction = 0;
  Target target;
  int squares_ring = 0;  ///< If not 0, the values' squares are wanted too.

  /// The ring that the factors must have.
  [[nodiscard]] int factor_ring() const;
};

/// Values that have been opened for scale().
struct Scalable {
  Buffer words;  ///< As FactorStep stores them.
  std::size_t size = 0;
  WideTerms squares;
};

/// Rounds `x` to the format, in one round. The factors need not be known yet.
Scalable open_for_scaling(Session& session, const Terms& x, const Scaling& scaling);
Cost open_for_scaling_cost(const Scaling& scaling);

/// Each row of `x` times its factor, in one round.
Terms scale(Session& session, const Scalable& x, const RowFactors& factors, const Scaling& scaling);
Cost scale_cost(const Scaling& scaling);

struct Factor {
  Terms terms;
  Format format;  ///< To which it is rounded first.
};

/// a ⊙ b, in two rounds.
Terms product(Session& session, const Factor& a, const Factor& b, const Target& target);
Cost product_cost(const Format& a, const Format& b, const Target& target);

}  // namespace tercet::masked
