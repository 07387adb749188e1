#pragma once

// From a client's shared ids, lengths and draws to tensors. Whatever words a client sends, the results are
// those of some valid ones, so the plan's widths hold.

#include <array>

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "protocols/public_matrix.h"

namespace tercet::masked {

/// For each record and each of `tokens` positions, 1 for a token and 0 for padding.
Operand presence(Session& session, const Terms& lengths, std::size_t tokens);
Cost presence_cost(std::size_t tokens);  ///< For one record.

/// Each word modulo 2^bits, for up to 42, as a whole number that is not negative.
Operand low_part(Session& session, const Terms& words, int bits);
Cost low_part_cost(int bits);

/// A party's two replicated components of an embedding table, each packed as [width, rows].
struct Table {
  std::array<PackedMatrix, 2> components;
  int fraction = 0;
};

/// Packs components of a [rows, width] table for lookups modulo 2^ring.
Table pack_table(Device& device, const std::array<Buffer, 2>& components, std::size_t rows, int fraction,
                 int ring);

/// The rows of `table` that `ids` select. Each pair of parties looks up the component that it has in
/// common, with the third as helper. So here every party receives values, all under fresh pads.
Terms look_up_rows(Session& session, const Terms& ids, const Table& table);
Cost look_up_rows_cost(std::size_t rows, std::size_t width, int ring);  ///< For one id.

/// The same for a public table, which the evaluators alone look up.
Terms look_up_rows(Session& session, const Terms& ids, const PublicMatrix& table, int ring, int fraction);
Cost look_up_public_rows_cost(std::size_t rows, std::size_t width, int ring);

/// The same numbers, exactly, as terms of which the helper's is zero. It is a refresh, and the helper has no
/// part in an operand's sum.
Terms hand_over(Session& session, const Terms& x);
Cost hand_over_cost(int ring);

}  // namespace tercet::masked
