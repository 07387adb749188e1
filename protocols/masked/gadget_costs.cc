#include "protocols/masked/gadget_costs.h"

#include <algorithm>

#include "core/error.h"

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

Cost look_up_cost(const LineTable& table, int bits) {
  const int coefficient_bits = bits + table.slope_bits() + (table.curved ? bits + LineTable::kCurveBits : 0);
  return deal_cost(1 << table.index_bits) + open_cost(coefficient_bits) + deal_cost(coefficient_bits) +
         open_cost(bits);
}

}  // namespace tercet::masked
