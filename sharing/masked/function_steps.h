#pragma once

// Steps for non-linear functions. protocols/masked/functions.h describes each.

#include "sharing/local_kernels.h"
#include "sharing/masked/gadgets.h"
#include "sharing/masked/line_table.h"

namespace tercet::masked {

struct ReluStep {
  static constexpr int kRounds = 4;
  TermReader in;
  int bits;
  int drop;
  Chunks chunks;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word x = lane.template open<0>(lane.load(in, i), bits, drop);
    const Word positive = is_negative<1>(lane, x, chunks) ^ lane.constant(1);
    lane.store(out, i, lane.template open<3>(select<3>(lane, positive, x, bits), bits));
  }
};

/// `lowest` below the table, `lowest` plus the table within it, and x or `highest` above it. The table
/// is centred on zero.
struct CurveStep {
  static constexpr int kRounds = 4;
  TermReader in;
  int bits;
  int drop;
  LineTable table;
  Chunks chunks;  ///< Of the bits above the table's.
  Word lowest;
  Word highest;
  bool saturates;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const int table_bits = table.shift + table.index_bits;
    const Word x = lane.template open<0>(lane.load(in, i), bits, drop);
    const Word shifted = x + lane.constant(Word{1} << (table_bits - 1));
    const LineValue line = look_up<1>(lane, table, shifted, bits);
    const Word top = shifted >> table_bits;
    const Word below = is_negative<1, true>(lane, top, chunks, line.borrow);
    const Word not_above = is_negative<1, true>(lane, top - lane.constant(1), chunks, line.borrow);
    const Word tail = (saturates ? lane.constant(highest) : x) - lane.constant(lowest);
    Word y = lane.once(lowest) + select<3>(lane, not_above ^ lane.constant(1), tail, bits);
    y += select<3>(lane, below ^ not_above, line.value, bits);
    lane.store(out, i, lane.template open<3>(y, bits));
  }
};

/// One level of a tournament: the largest of each `radix` neighbours in a row, by comparing all pairs.
struct MaxStep {
  static constexpr int kRounds = 4;
  static constexpr int kMaxRadix = 8;
  const Word* in;
  int shift;  ///< Low bits of the input to ignore.
  std::uint32_t width;
  std::uint32_t groups;
  int radix;
  int bits;
  Chunks chunks;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    // Byte a of `wins` has a masked bit for each rival of candidate a. The earlier one wins a tie.
    Word wins = 0;
    for (int a = 0; a < radix; ++a) {
      for (int b = a + 1; b < radix; ++b) {
        const Word b_wins = is_negative<0>(lane, candidate(lane, i, a) - candidate(lane, i, b), chunks);
        wins |= b_wins << (8 * b + a) | (b_wins ^ lane.constant(1)) << (8 * a + b - 1);
      }
    }
    const Word first = candidate(lane, i, 0);
    Word best = lane.term(first);
    for (int a = 1; a < radix; ++a) {
      best +=
          select<3>(lane, all_set<2>(lane, wins >> (8 * a), radix - 1), candidate(lane, i, a) - first, bits);
    }
    lane.store(out, i, lane.template open<3>(best, bits));
  }

  /// The last group of a row repeats the row's last element as needed.
  template <class Lane>
  [[nodiscard]] TERCET_INLINE Word candidate(const Lane& lane, std::size_t i, int which) const {
    const auto group = static_cast<std::uint32_t>(i);
    const std::uint32_t column = group % groups * radix + which;
    return lane.load(in, std::size_t{group / groups} * width + (column < width ? column : width - 1)) >>
           shift;
  }
};

/// The table at x − max + `start`, and zero where that is negative.
struct ExpStep {
  static constexpr int kRounds = 4;
  const Word* in;
  const Word* row_max;
  int max_shift;
  std::uint32_t width;
  Word start;
  LineTable table;
  Chunks chunks;  ///< Of the bits above the table's.
  int bits;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word max = lane.load(row_max, static_cast<std::uint32_t>(i) / width) << max_shift;
    const Word x = lane.load(in, i) - max + lane.constant(start);
    const LineValue line = look_up<0>(lane, table, x, bits);
    const Word below = is_negative<0, true>(lane, x >> (table.shift + table.index_bits), chunks, line.borrow);
    const Word y = lane.template open<2>(select<2>(lane, below ^ lane.constant(1), line.value, bits), bits);
    lane.store(out, i, lane.template operand<4>(extend<3>(lane, y, bits, ring), ring));
  }
};

/// A negative power over many octaves. Each window of two octaves reads the same table at its own bits
/// of x, and comparisons keep the one window that x is in.
struct InverseStep {
  static constexpr int kRounds = 4;
  static constexpr int kMaxWindows = 20;
  static constexpr Word kFirstPiece = 32;  ///< A window uses the pieces from here to 127.
  static constexpr int kTableBits = 21;
  TermReader in;
  Word addend;
  int bits;
  int drop;
  LineTable table;
  int windows;
  int window_shift;            ///< The result falls by this many bits from one window to the next.
  Chunks chunks[kMaxWindows];  ///< For the comparison with each window's upper end.
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word x = lane.template open<0>(lane.load(in, i) + lane.once(addend), bits, drop);
    Word sum = 0;
    Word below_start = 0;
    for (int window = 0; window < windows; ++window) {
      const Word next_piece = (x >> (2 * window + 2 + table.shift)) - lane.constant(kFirstPiece);
      const Word below_end =
          window + 1 < windows ? is_negative<1>(lane, next_piece, chunks[window]) : lane.constant(1);
      const LineValue line = look_up<1>(lane, table, x >> (2 * window), kTableBits);
      sum =
          (sum << window_shift) + select_wide<3>(lane, below_start ^ below_end, line.value, kTableBits, ring);
      below_start = below_end;
    }
    lane.store(out, i, lane.template operand<4>(lane.template open<3>(sum, ring), ring));
  }
};

}  // namespace tercet::masked
