#pragma once

// Steps for non-linear functions. protocols/masked/functions.h describes each.

#include "sharing/local_kernels.h"
#include "sharing/masked/gadgets.h"
#include "sharing/masked/line_table.h"

namespace tercet::masked {

struct SquareStep {
  static constexpr int kRounds = 0;
  const Word* in;
  int bits;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, square<0>(lane, lane.load(in, i), bits, ring));
  }
};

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

/// Terms of the table at x + `start`, and of zero where that is negative.
struct ExpStep {
  static constexpr int kRounds = 2;
  const Word* in;
  Word start;
  LineTable table;
  Chunks chunks;  ///< Of the bits above the table's.
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word x = lane.load(in, i) + lane.constant(start);
    const LineValue line = look_up<0>(lane, table, x, ring);
    const Word below = is_negative<0, true>(lane, x >> (table.shift + table.index_bits), chunks, line.borrow);
    lane.store(out, i, select<2>(lane, below ^ lane.constant(1), line.value, ring));
  }
};

/// A negative power over many octaves. Each window of two octaves reads the same table at its own bits
/// of x, and comparisons keep the one window that x is in.
struct InverseStep {
  static constexpr int kRounds = 3;
  static constexpr int kMaxWindows = 20;
  static constexpr Word kFirstPiece = 32;  ///< A window uses the pieces from here to 127.
  static constexpr int kTableBits = 21;
  const Word* in;
  LineTable table;
  int windows;
  int window_shift;            ///< The result falls by this many bits from one window to the next.
  Chunks chunks[kMaxWindows];  ///< For the comparison with each window's upper end.
  const Word* gate;            ///< If there is one, the result is zero unless its sign bit is `open_sign`.
  Chunks gate_chunks;
  Word open_sign;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word x = lane.load(in, i);
    const bool gated = gate != nullptr;
    const Word is_open =
        gated ? is_negative<0>(lane, lane.load(gate, i), gate_chunks) ^ lane.constant(open_sign ^ 1) : 0;
    Word sum = 0;
    Word below_start = 0;
    for (int window = 0; window < windows; ++window) {
      const Word next_piece = (x >> (2 * window + 2 + table.shift)) - lane.constant(kFirstPiece);
      const Word below_end =
          window + 1 < windows ? is_negative<0>(lane, next_piece, chunks[window]) : lane.constant(1);
      const LineValue line = look_up<0>(lane, table, x >> (2 * window), kTableBits);
      const Word flags = (below_start ^ below_end) | is_open << 1;
      sum = (sum << window_shift) + select_wide<2>(lane, flags, gated ? 2 : 1, line.value, kTableBits, ring);
      below_start = below_end;
    }
    lane.store(out, i, lane.template operand<3>(lane.template open<2>(sum, ring), ring));
  }
};

}  // namespace tercet::masked
