#pragma once

// How comparisons are cut up.

#include "sharing/masked/sign.h"

namespace tercet::masked {

/// The chunks that cost least for is_negative() on a value of `bits` bits.
Chunks comparison_chunks(int bits, bool borrows = false);

/// The same for sign_terms() in `ring`.
Chunks counting_chunks(int bits, int ring);

}  // namespace tercet::masked
