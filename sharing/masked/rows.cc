#include "sharing/masked/rows.h"

#include <algorithm>
#include <climits>
#include <numeric>

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::masked {
namespace {

template <class Kernel>
Buffer compute(Local local, Kernel kernel, std::size_t size, std::size_t work = 1) {
  Buffer out = local.device().allocate(element_count({size}));
  kernel.out = out.data();
  launch(local.device(), kernel, size, work);
  return out;
}

void check_rows(std::size_t size, std::size_t width) {
  ensure(width > 0 && size % width == 0, "a tensor of ", size, " elements has no rows of ", width);
}

void check_rows(std::size_t size, const Rows& rows) {
  ensure(size == rows.size(), "a tensor of ", size, " elements does not fill rows of ", rows.size());
}

}  // namespace

Rows::Rows(std::size_t count, std::size_t width)
    : count_(count), longest_(width), size_(element_count({count, width})) {}

Rows::Rows(Device& device, std::vector<std::size_t> lengths)
    : count_(element_count({lengths.size()})),
      longest_(*std::max_element(lengths.begin(), lengths.end())),
      size_(element_count({std::reduce(lengths.begin(), lengths.end())})) {
  if (size_ == count_ * longest_) return;
  std::vector<Word> starts = {0};
  for (const std::size_t length : lengths) starts.push_back(starts.back() + element_count({length}));
  starts_ = device.upload_words(starts);
  lengths_ = std::move(lengths);
}

RowMap Rows::map() const {
  return {starts_.data(), static_cast<std::uint32_t>(count_), static_cast<std::uint32_t>(longest_)};
}

Rows Rows::grouped(Device& device, std::size_t group) const {
  if (lengths_.empty()) return {count_, divide_up(longest_, group)};
  std::vector<std::size_t> lengths = lengths_;
  for (std::size_t& length : lengths) length = divide_up(length, group);
  return {device, std::move(lengths)};
}

Masked group_rows(Local local, const Masked& x, const Rows& rows, const Rows& groups,
                  const Grouping& grouping) {
  check_rows(x.size(), rows);
  if (grouping.drop == 0 && groups.size() * grouping.size == x.size()) return x;
  const GroupRows kernel = {.in = x.words.data(),
                            .rows = rows.map(),
                            .groups = groups.map(),
                            .size = static_cast<std::uint32_t>(grouping.size),
                            .drop = grouping.drop,
                            .has_filler = grouping.filler.has_value(),
                            .filler = local.party() == kHelper ? 0 : grouping.filler.value_or(0)};
  return {compute(local, kernel, groups.size() * grouping.size, 4), x.ring - grouping.drop,
          x.fraction - grouping.drop};
}

Masked subtract_per_row(Local local, const Masked& x, const Rows& rows, const Masked& per_row) {
  check_rows(x.size(), rows);
  const int shift = x.fraction - per_row.fraction;
  ensure(per_row.size() == rows.count() && shift >= 0, "rows do not match what is taken from them");
  return {
      compute(local, SubtractPerRow{x.words.data(), rows.map(), per_row.words.data(), shift}, x.size(), 4),
      std::min(x.ring, per_row.ring + shift), x.fraction};
}

Terms scale_rows(Local local, const Operand& x, const Operand& gain, const Terms& bias,
                 const std::optional<Terms>& per_row, Form form) {
  const std::size_t width = gain.size();
  check_rows(x.size(), width);
  ensure(bias.size() == width && (!per_row || per_row->size() == x.size() / width),
         "rows do not match what is added to them");
  const Terms products = {x.words, std::min(x.ring, gain.ring), x.fraction + gain.fraction, form};
  const int fraction = std::max({products.fraction, bias.fraction, per_row ? per_row->fraction : INT_MIN});
  int ring = kFullRing;
  const auto read = [&](const Terms& part) {
    const Terms finer = part.with_fraction(fraction);
    ring = std::min(ring, finer.ring);
    return local.reader(finer);
  };
  const ScaleRows kernel = {read(products), gain.words.data(), read(bias),
                            per_row ? read(*per_row) : TermReader{}, static_cast<std::uint32_t>(width)};
  return {compute(local, kernel, x.size(), 4), ring, fraction};
}

Terms row_sums(Local local, const Terms& x, const Rows& rows) {
  check_rows(x.size(), rows);
  return {compute(local, RowSum{{local.reader(x), nullptr, rows.map()}}, rows.count(), rows.longest()),
          x.ring, x.fraction};
}

Masked prefix_sums(Local local, const Masked& x, std::size_t width) {
  check_rows(x.size(), width);
  const Buffer out = local.device().allocate(x.size());
  launch(local.device(), PrefixSums{x.words.data(), width, out.data()}, x.size() / width, width);
  return {out, x.ring, x.fraction};
}

Terms differences(Local local, const Terms& x, std::size_t width, std::size_t distance) {
  check_rows(x.size(), width);
  const Differences kernel = {local.reader(x), static_cast<std::uint32_t>(width),
                              static_cast<std::uint32_t>(distance)};
  return {compute(local, kernel, x.size()), x.ring, x.fraction};
}

Masked pair_differences(Local local, const Masked& x, std::size_t width) {
  check_rows(x.size(), width);
  const PairDifferences kernel = {x.words.data(), static_cast<std::uint32_t>(width)};
  return {compute(local, kernel, x.size() / width * pairs_before(width), 8), x.ring, x.fraction};
}

Terms ranks(Local local, const Terms& later_wins, std::size_t width) {
  check_rows(later_wins.size(), pairs_before(width));
  const Ranks kernel = {local.reader(later_wins), static_cast<std::uint32_t>(width),
                        Word{local.party() == 0}};
  return {compute(local, kernel, later_wins.size() / pairs_before(width) * width, width), later_wins.ring, 0};
}

Terms earlier_sums(Local local, const Terms& pairs, std::size_t width) {
  check_rows(pairs.size(), pairs_before(width));
  const EarlierSums kernel = {local.reader(pairs), static_cast<std::uint32_t>(width)};
  return {compute(local, kernel, pairs.size() / pairs_before(width) * width, width), pairs.ring,
          pairs.fraction};
}

Terms column_sums(Local local, const Terms& x, std::size_t width, std::size_t groups) {
  check_rows(x.size(), width * groups);
  const std::size_t run = x.size() / width / groups;
  return row_sums(local, local.gather(x, {{groups, run * width}, {width, 1}, {run, width}}),
                  Rows(groups * width, run));
}

}  // namespace tercet::masked
