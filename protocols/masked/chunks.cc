#include "protocols/masked/chunks.h"

#include <climits>
#include <tuple>

#include "core/error.h"

namespace tercet::masked {
namespace {

/// More chunks have shorter one-hots, but each doubles the tables that join them.
Chunks cheapest_chunks(int bits, int borrow, int entry_bits) {
  const int below_sign = bits - 1;
  Chunks best;
  int least = INT_MAX;
  for (int count = 2 - borrow; count <= Chunks::kMost - borrow && count <= below_sign; ++count) {
    if (below_sign > count * Chunks::kWidest) continue;
    const Chunks chunks = {count, below_sign / count, below_sign % count};
    const int price = ((count + chunks.wider) << chunks.width) + 4 * count + (entry_bits << (count + borrow));
    if (price < least) std::tie(least, best) = std::pair(price, chunks);
  }
  ensure(best.count > 0, "cannot compare values of ", bits, " bits");
  return best;
}

}  // namespace

Chunks comparison_chunks(int bits, bool borrows) {
  return cheapest_chunks(bits, borrows ? 1 : 0, 1);
}

Chunks counting_chunks(int bits, int ring) {
  return cheapest_chunks(bits, 0, 2 * ring);
}

}  // namespace tercet::masked
