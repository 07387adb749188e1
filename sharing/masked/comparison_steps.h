#pragma once

// Steps that compare. protocols/masked/comparisons.h describes each.

#include "sharing/masked/gadgets.h"
#include "sharing/masked/sign.h"
#include "sharing/row_kernels.h"

namespace tercet::masked {

struct SignStep {
  static constexpr int kRounds = 2;
  const Word* in;
  Chunks chunks;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, bit_terms<2>(lane, is_negative<0>(lane, {lane.load(in, i)}, chunks), ring));
  }
};

/// The sign in two parts: the borrow out of the low `split` bits, and then the rest.
struct WideSignStep {
  static constexpr int kRounds = 4;
  const Word* in;
  int split;
  Chunks low;
  Chunks high;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word x = lane.load(in, i);
    const Word borrow = is_negative<0>(lane, {low_bits(x, split)}, low);
    const Word borrow_share = lane.template deal_bits<2>(borrow, 1) ^ lane.once(borrow);
    lane.store(out, i,
               bit_terms<4>(lane, is_negative<2>(lane, with_borrow(x >> split, borrow_share), high), ring));
  }
};

inline constexpr int kMaxRadix = 16;

/// One level of a tournament finds the largest of each `radix` neighbours, by comparing all pairs. The pairs
/// of a group lie by their distance round a circle, and then by the member from which it is counted.
struct Groups {
  const Word* members;
  std::uint32_t radix;
  int ring;
  int count_bits;  ///< If not 0, wins are counted modulo 2 to this power.

  [[nodiscard]] TERCET_INLINE std::uint32_t pairs() const { return radix * (radix - 1) / 2; }

  template <class Index>
  [[nodiscard]] TERCET_INLINE Index after(Index member, std::type_identity_t<Index> distance) const {
    return member + distance - if_less(member + distance, radix, 0, radix);
  }

  template <class Index>
  [[nodiscard]] TERCET_INLINE Index pair_at(Index member, std::uint32_t distance) const {
    const Index forward = (distance - 1) * radix + member;
    return if_less(forward, pairs(), forward, (radix - distance - 1) * radix + after(member, distance));
  }
};

/// For each pair, whether the later is larger: as terms after one round, or as a masked bit after two.
template <int Rounds>
struct PairStep {
  static constexpr int kRounds = Rounds;
  static constexpr bool kOnVectors = true;
  Groups groups;
  int carried;  ///< Low bits that go with the winner, but are not compared.
  Chunks chunks;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const auto pair = lane.index(i) % groups.pairs();
    const auto first = lane.index(i) / groups.pairs() * groups.radix;
    const auto a = pair % groups.radix;
    const auto b = groups.after(a, pair / groups.radix + 1);
    const auto lead = (lane.gather(groups.members, first + if_less(a, b, a, b)) >> carried) -
                      (lane.gather(groups.members, first + if_less(a, b, b, a)) >> carried);
    if constexpr (Rounds == 1) {
      lane.store(out, i, sign_terms<0>(lane, lead, chunks, groups.count_bits));
    } else {
      lane.store(out, i, is_negative<0>(lane, {lead}, chunks));
    }
  }
};

/// For each member but the first, terms of its lead over the first if it beat all its rivals, and else of 0.
/// The second member's terms include the first, so a group's add up to its largest. It opens the member's
/// number of losses, or the ANDs of `parts` runs of its wins.
template <bool Counts>
struct WinnerStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  Groups groups;
  const Word* later_wins;
  int parts;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const std::uint32_t rivals = groups.radix - 1;
    const auto group = lane.index(i) / rivals;
    const auto member = lane.index(i) % rivals + 1;
    WordOf<Lane> results = 0;
    for (std::uint32_t distance = 1; distance <= rivals; ++distance) {
      const auto result = lane.gather(later_wins, group * groups.pairs() + groups.pair_at(member, distance));
      const WordOf<Lane> is_later = if_less(rivals, member + distance, 1, 0);
      results += Counts ? result + (-is_later & (lane.once(1) - 2 * result))
                        : (result ^ (lane.constant(1) & ~is_later)) << (distance - 1);
    }
    WordOf<Lane> key = 0;
    if constexpr (Counts) {
      key = lane.template open<0>(results, groups.count_bits);
    } else {
      for (int part = 0, start = 0; part < parts; ++part) {
        const int count = (static_cast<int>(rivals) + part) / parts;
        key |= (all_set<0>(lane, results >> start, count) ^ lane.constant(1)) << part;
        start += count;
      }
    }
    const auto first = lane.gather(groups.members, group * groups.radix);
    const auto lead = lane.gather(groups.members, group * groups.radix + member) - first;
    lane.store(out, i,
               select_if_equal<1>(lane, key, Counts ? groups.count_bits : parts, lead, groups.ring) +
                   (-one_if_equal(member, 1) & lane.term(first)));
  }
};

/// Opens the sum of each row.
struct RowSumStep {
  static constexpr int kRounds = 1;
  RowTerms in;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, lane.template open<0>(low_word(lane.load(in, i)), ring));
  }
};

}  // namespace tercet::masked
