#pragma once

// 1/y and 1/√y of each row's sum, in two rounds. An evaluator receives values under fresh pads, and the
// corrections of a prefix tree. The helper receives nothing.

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "sharing/masked/rows.h"

namespace tercet::masked {

/// factor / y or factor / sqrt(y), for y = x + addend. The relative error is under 0.05%.
struct Inverse {
  bool square_root = false;
  double factor = 1;
  int fraction = 0;  ///< Of x, and even for a square root.

  // In units of x's last place.
  Word addend = 0;
  double least = 0;  ///< y is at least this,
  double most = 0;   ///< and at most this.

  /// The ring that x must reach.
  [[nodiscard]] int input_ring() const;
  [[nodiscard]] int result_fraction() const;
};

/// Terms that may be wider than a word.
struct WideTerms {
  Terms low;    ///< With the ring and the fraction of the whole.
  Buffer high;  ///< Empty for a ring that fits a word.
};

/// One number for each row, in a ring of up to 112 bits, for scale() of protocols/masked/products.h.
struct RowFactors {
  Buffer words;  ///< As InverseStep stores them.
  int ring = 0;
  int fraction = 0;

  [[nodiscard]] std::size_t size() const { return words.size() / 4; }
};

RowFactors invert_sums(Session& session, const WideTerms& x, const Rows& rows, const Inverse& inverse,
                       int ring);

/// The same for each element, and a ring that fits a word.
Operand invert(Session& session, const Terms& x, const Inverse& inverse, int ring);

Cost invert_cost(const Inverse& inverse, int ring);  ///< For one row.

}  // namespace tercet::masked
