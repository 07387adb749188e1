#pragma once

// Local kernels on the rows of a tensor, which need not be equally long. sharing/masked/rows.h launches them.

#include "sharing/local_kernels.h"
#include "sharing/numbers.h"

namespace tercet {

/// Where the rows of a flat tensor start: at multiples of `width`, or where `starts` says.
struct RowMap {
  const Word* starts = nullptr;  ///< One more than there are rows.
  std::uint32_t rows = 0;
  std::uint32_t width = 0;

  [[nodiscard]] TERCET_INLINE std::size_t start(std::size_t row) const {
    return starts != nullptr ? starts[row] : row * width;
  }

  [[nodiscard]] TERCET_INLINE std::uint32_t row_of(std::size_t i) const {
    if (starts == nullptr) return static_cast<std::uint32_t>(i) / width;
    std::uint32_t row = 0;
    for (std::uint32_t span = rows; span > 1; span -= span / 2) {
      if (starts[row + span / 2] <= i) row += span / 2;
    }
    return row;
  }
};

/// Cuts each row into whole groups of `size`, and drops low bits. A row's last group is filled up with
/// `filler`, or else with the row's last element.
struct GroupRows {
  const Word* in;
  RowMap rows;
  RowMap groups;
  std::uint32_t size;
  int drop;
  bool has_filler;
  Word filler;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::uint32_t row = groups.row_of(static_cast<std::uint32_t>(i) / size);
    const std::size_t from = rows.start(row) + i - groups.start(row) * size;
    const std::size_t end = rows.start(row + 1);
    out[i] = from >= end && has_filler ? filler : in[from < end ? from : end - 1] >> drop;
  }
};

/// out = in − per_row · 2^shift.
struct SubtractPerRow {
  const Word* in;
  RowMap rows;
  const Word* per_row;
  int shift;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const { out[i] = in[i] - (per_row[rows.row_of(i)] << shift); }
};

/// out = in · gain + bias − per_row, where the gain and the bias are one row.
struct ScaleRows {
  TermReader in;  ///< Reads the products.
  const Word* gain;
  TermReader bias;
  TermReader per_row;  ///< May have no words.
  std::uint32_t width;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::uint32_t row = static_cast<std::uint32_t>(i) / width;
    const std::uint32_t column = static_cast<std::uint32_t>(i) % width;
    out[i] =
        in.term_of(in.words[i] * gain[column]) + bias[column] - (per_row.words != nullptr ? per_row[row] : 0);
  }
};

/// Sums of rows of terms, which may be wide.
struct RowTerms {
  TermReader low;
  const Word* high = nullptr;
  RowMap rows;

  /// Of every `step`th element of a row, from its `first` on.
  [[nodiscard]] TERCET_INLINE Wide sum(std::size_t row, std::uint32_t first, std::uint32_t step) const {
    Wide sum = 0;
    for (std::size_t i = rows.start(row) + first, end = rows.start(row + 1); i < end; i += step)
      sum += join_words(high != nullptr ? high[i] : 0, low[i]);
    return sum;
  }

  TERCET_INLINE Wide operator[](std::size_t row) const { return sum(row, 0, 1); }
};

struct RowSum {
  RowTerms in;
  Word* out;

  TERCET_INLINE void operator()(std::size_t row) const { out[row] = low_word(in[row]); }
};

/// Each element plus all before it in its row. One call does a row.
struct PrefixSums {
  const Word* in;
  std::size_t width;
  Word* out;

  TERCET_INLINE void operator()(std::size_t row) const {
    Word sum = 0;
    for (std::size_t i = row * width; i < (row + 1) * width; ++i) out[i] = sum += in[i];
  }
};

/// Each element less the one `distance` before it in its row, where there is one.
struct Differences {
  TermReader in;
  std::uint32_t width;
  std::uint32_t distance;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    out[i] = in[i] - (static_cast<std::uint32_t>(i) % width >= distance ? in[i - distance] : 0);
  }
};

/// The pairs a < b of a row are in order of b and then of a, so this many come before those of `b`.
TERCET_INLINE constexpr std::size_t pairs_before(std::size_t b) {
  return b * (b - 1) / 2;
}

/// For each pair a < b of a row, a's value less b's.
struct PairDifferences {
  const Word* in;
  std::uint32_t width;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t pair = i % pairs_before(width);
    const Word* row = in + i / pairs_before(width) * width;
    std::uint32_t b = 0;
    for (std::uint32_t span = width; span > 1; span -= span / 2) {
      if (pairs_before(b + span / 2) <= pair) b += span / 2;
    }
    out[i] = row[pair - pairs_before(b)] - row[b];
  }
};

/// How many of its row beat each element, from terms of whether the later of each pair wins.
struct Ranks {
  TermReader later_wins;
  std::uint32_t width;
  Word one;  ///< This party's term of 1.
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t first = i / width * pairs_before(width);
    const std::size_t own = i % width;
    Word rank = 0;
    for (std::size_t a = 0; a < own; ++a) rank += one - later_wins[first + pairs_before(own) + a];
    for (std::size_t b = own + 1; b < width; ++b) rank += later_wins[first + pairs_before(b) + own];
    out[i] = rank;
  }
};

/// For each element, the sum over its pairs with those before it in its row.
struct EarlierSums {
  TermReader pairs;
  std::uint32_t width;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t own = i % width;
    const std::size_t first = i / width * pairs_before(width) + pairs_before(own);
    Word sum = 0;
    for (std::size_t a = 0; a < own; ++a) sum += pairs[first + a];
    out[i] = sum;
  }
};

}  // namespace tercet
