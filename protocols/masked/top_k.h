#pragma once

// The largest few of each row. Built from the comparisons and conversions, so it sends nothing of its own,
// and no party learns where in a row they were.

#include "protocols/cost.h"
#include "protocols/masked/session.h"

namespace tercet::masked {

struct TopK {
  std::size_t width = 0;
  std::size_t count = 0;  ///< From 1 to `width`, which is at least 2.
  int carried = 0;        ///< As in a Tournament.
};

/// Each row's `count` largest, in falling order. Every element must be within an eighth of the ring of zero.
Masked top_k(Session& session, const Masked& x, const TopK& settings);
Cost top_k_cost(int ring, const TopK& settings);  ///< For one row.

}  // namespace tercet::masked
