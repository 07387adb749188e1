#pragma once

// The shape of the tournament that finds the largest of a row.

#include <vector>

#include "core/fixed_point.h"
#include "protocols/cost.h"
#include "protocols/masked/chunks.h"
#include "sharing/masked/comparison_steps.h"

namespace tercet::masked {

struct Tournament {
  int drop = 0;  ///< Low bits that are lost, which rounds each element up or down.
  int carried =
      0;  ///< Low bits, of those left, that go with the winner but only round the rest when compared.

  /// How many more bits a row may send to save a round. The default is a few for each element.
  std::size_t round_worth = 0;
};

/// With no parts, a level counts losses, and takes three rounds. Otherwise it takes four. See WinnerStep.
struct Level {
  int radix = 0;
  int parts = 0;

  /// Calls `use` with its PairStep and its WinnerStep, for `members` that have `bits`.
  template <class Use>
  auto with_steps(const Word* members, int bits, int carried, const Use& use) const {
    const Groups groups = {members, static_cast<std::uint32_t>(radix), bits,
                           parts == 0 ? index_bits(radix) : 0};
    if (parts == 0)
      return use(PairStep<1>{groups, carried, counting_chunks(bits - carried, groups.count_bits)},
                 WinnerStep<true>{groups});
    return use(PairStep<2>{groups, carried, comparison_chunks(bits - carried)},
               WinnerStep<false>{groups, nullptr, parts});
  }
};

/// The levels whose bits and rounds are worth the least, for rows of `width` values that have `bits` after
/// the drop.
std::vector<Level> plan_levels(std::size_t width, int bits, const Tournament& tournament);

Cost level_cost(Level level, int bits, int carried);  ///< For one group.

}  // namespace tercet::masked
