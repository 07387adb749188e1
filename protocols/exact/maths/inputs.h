#pragma once

// What the parties make of a client's words, which are numbers of scheme.ring(). Any words give what some
// valid input would.

#include "protocols/exact/maths/rounding.h"

namespace tercet::exact {

/// One plane of [records, tokens], which is set beyond each length. The length less one is read modulo a
/// power of two, so at least the first token is not padding.
Bits padding_after(Scheme& scheme, const Number& lengths, std::size_t tokens);

/// For each index, which has a plane for each bit, `size` numbers of which that one is 1 and the others 0.
/// All are 0 for an index from `size` up. Those of each `run` indices are added up.
Number one_hots(Scheme& scheme, const Bits& indices, std::size_t size, int ring, std::size_t run = 1);

/// The rows that `ids` pick, from a table that is held transposed, as [width, rows]. An id is read modulo a
/// power of two, and wraps round if it is still beyond the table.
Number look_up_rows(Scheme& scheme, const Number& ids, const Number& table, std::size_t rows, int ring);
Number look_up_rows(Scheme& scheme, const Number& ids, const PublicMatrix& table, int ring);

}  // namespace tercet::exact
