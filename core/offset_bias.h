#pragma once

#include "core/portable.h"

namespace tercet {

/// The column of an attention's bias for a key that lies `offset` tokens after its query. Keys beyond `reach`
/// count as lying there.
TERCET_INLINE constexpr int offset_column(int offset, int reach) {
  if (offset < -reach) return 0;
  return offset > reach ? 2 * reach : offset + reach;
}

}  // namespace tercet
