#pragma once

// What a party does to the rows of its own shares, with no message.

#include <optional>
#include <span>
#include <vector>

#include "sharing/masked/shared.h"
#include "sharing/row_kernels.h"

namespace tercet::masked {

/// The public lengths of a flat tensor's rows. None is empty.
class Rows {
 public:
  Rows(std::size_t count, std::size_t width);
  Rows(Device& device, std::vector<std::size_t> lengths);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::size_t longest() const { return longest_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Valid while this lives.
  [[nodiscard]] RowMap map() const;

  /// With one element for each `group` of these.
  [[nodiscard]] Rows grouped(Device& device, std::size_t group) const;

 private:
  std::size_t count_;
  std::size_t longest_;
  std::size_t size_;
  std::vector<std::size_t> lengths_;  // Empty where all are equal.
  Buffer starts_;
};

struct Grouping {
  std::size_t size = 0;
  int drop = 0;  ///< Low bits to lose on the way, as Local::drop_bits() does.
  std::optional<Word>
      filler;  ///< A public number for a row's last group, which else repeats the last element.
};

/// `x` in whole groups, where `groups` is rows.grouped().
Masked group_rows(Local local, const Masked& x, const Rows& rows, const Rows& groups,
                  const Grouping& grouping);

/// Each element less its row's entry in `per_row`, which may have fewer fraction bits.
Masked subtract_per_row(Local local, const Masked& x, const Rows& rows, const Masked& per_row);

/// Each row times `gain`, plus `bias`, less its entry in `per_row`, at the largest of their fractions. `form`
/// is that of the products of their words.
Terms scale_rows(Local local, const Operand& x, const Operand& gain, const Terms& bias,
                 const std::optional<Terms>& per_row, Form form = Form::product);

Terms row_sums(Local local, const Terms& x, const Rows& rows);
Masked prefix_sums(Local local, const Masked& x, std::size_t width);

/// Each element less the one `distance` before it in its row, where there is one.
Terms differences(Local local, const Terms& x, std::size_t width, std::size_t distance);

/// For each pair of each row, the earlier less the later.
Masked pair_differences(Local local, const Masked& x, std::size_t width);

/// How many of its row beat each element, given 1 for each of those pairs that the later wins.
Terms ranks(Local local, const Terms& later_wins, std::size_t width);

/// For each element, the sum of `pairs` over those in which it is the later.
Terms earlier_sums(Local local, const Terms& pairs, std::size_t width);

/// Cuts rows of `width` into `groups` equal runs, and adds up each run's rows.
Terms column_sums(Local local, const Terms& x, std::size_t width, std::size_t groups);

}  // namespace tercet::masked
