#pragma once

// What the gadgets of sharing/masked/ cost for one element, and how comparisons are cut up.

#include "protocols/cost.h"
#include "sharing/masked/gadgets.h"
#include "sharing/masked/line_table.h"

namespace tercet::masked {

/// The chunks for the sign of a value of `bits` bits: about four bits each, which costs least.
Chunks comparison_chunks(int bits, bool borrows = false);

Cost open_cost(int bits);
Cost deal_cost(int bits);
Cost extend_cost(int bits, int ring);
Cost comparison_cost(int bits, bool borrows = false);
Cost look_up_cost(const LineTable& table, int bits);

}  // namespace tercet::masked
