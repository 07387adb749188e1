#include "protocols/masked/gadget_costs.h"

#include <algorithm>

#include "core/error.h"
#include "sharing/masked/line_table.h"

namespace tercet::masked {

Chunks comparison_chunks(int bits, bool borrows) {
  const int below_sign = bits - 1;
  const int borrow = borrows ? 1 : 0;
  const int count = std::clamp((below_sign + 3) / 4, 2 - borrow, Chunks::kMost - borrow);
  ensure(below_sign >= count && below_sign <= count * Chunks::kWidest, "cannot compare values of ", bits,
         " bits");
  return {count, below_sign / count, below_sign % count};
}

Cost open_cost(int bits) {
  return {2 * static_cast<std::size_t>(bits), 0, 1};
}

Cost deal_cost(int bits) {
  return {0, static_cast<std::size_t>(bits), 0};
}

Cost extend_cost(int bits, int ring) {
  return deal_cost(ring - bits) + open_cost(ring - bits);
}

Cost comparison_cost(int bits, bool borrows) {
  const Chunks chunks = comparison_chunks(bits, borrows);
  const int count = chunks.count + (borrows ? 1 : 0);
  const int one_hots = (chunks.count + chunks.wider) << chunks.width;
  return deal_cost(one_hots) + open_cost(2 * (count - 1)) + deal_cost(1 << count) + open_cost(1);
}

Cost look_up_cost(int index_bits, int bits) {
  const int slope_bits = bits + LineTable::kSlopeBits;
  return deal_cost(1 << index_bits) + open_cost(slope_bits) + deal_cost(slope_bits) + open_cost(bits);
}

}  // namespace tercet::masked
