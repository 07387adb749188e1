#pragma once

// The cache of a decoder's keys and values, and what a party does with it alone. It holds operands, so what
// was masked once is multiplied at every later step and never sent again.

#include <span>
#include <vector>

#include "sharing/decoder_kernels.h"
#include "sharing/masked/rows.h"

namespace tercet::masked {

struct CacheShape {
  std::size_t layers = 0;
  std::size_t key_heads = 0;
  std::size_t head_width = 0;
  std::size_t most_slots = 0;  ///< Of any sequence.

  /// Of one layer's keys, or of its values, in one page.
  [[nodiscard]] std::size_t part_words() const { return key_heads * kPageSlots * head_width; }
  [[nodiscard]] std::size_t page_words() const { return 2 * layers * part_words(); }
};

/// A set number of pages, each allocated when it is first needed and then recycled. A recycled page is not
/// cleared, as no slot is read before its sequence has written it.
class PagePool {
 public:
  PagePool(Device& device, CacheShape shape, std::size_t pages)
      : device_(device), shape_(shape), free_(pages) {}

  [[nodiscard]] std::size_t free_pages() const { return free_; }

 private:
  friend class Pages;
  Device& device_;
  CacheShape shape_;
  std::size_t free_;
  std::vector<Buffer> idle_;
};

/// The pages of one sequence, which go back to their pool with it.
class Pages {
 public:
  /// The words of some pages, in host memory.
  using Saved = std::vector<std::vector<Word>>;

  /// The first pages are copies of those that were `saved`.
  Pages(PagePool& pool, std::size_t slots, const Saved& saved = {});
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] const CacheShape& shape() const { return pool_.shape_; }
  [[nodiscard]] std::size_t slots() const { return slots_; }

  /// The pages' addresses, on the device.
  [[nodiscard]] Word* const* table() const;

  /// The pages that hold the first `slots`.
  [[nodiscard]] Saved save(std::size_t slots) const;

 private:
  PagePool& pool_;
  std::size_t slots_;
  std::vector<Buffer> pages_;
  Buffer table_;
};

/// The tokens that a step adds to one sequence.
struct PagedStretch {
  const Pages* pages = nullptr;
  const Operand* present = nullptr;  ///< For each of the first slots, 1 if it counts. Later ones all do.
  std::size_t first = 0;
  std::size_t count = 0;
};

/// One layer's cache, as the tokens of one step see it. Each head of each token is a row, with an element for
/// every slot of its sequence up to its own.
class PagedLayer {
 public:
  PagedLayer(Local local, std::span<const PagedStretch> stretches, std::size_t layer, std::size_t heads);

  [[nodiscard]] const CacheShape& shape() const { return shape_; }
  [[nodiscard]] const Rows& rows() const { return rows_; }

  /// The most rows that any one sequence has.
  [[nodiscard]] std::size_t most_rows_of_one() const { return most_rows_of_one_; }

  // These first add the step's own keys or values to the cache, which must have the same ring and fraction at
  // every step.

  /// The products of queries and keys, plus 2^raise_log2 for each key that is not padding.
  [[nodiscard]] Terms scores(const Operand& queries, const Operand& keys, int raise_log2) const;

  /// For each row, the sum of its values times their weights.
  [[nodiscard]] Terms mix(const Operand& weights, const Operand& values) const;

 private:
  [[nodiscard]] PagedHeads store(const Operand& newest, std::size_t part) const;

  Local local_;
  CacheShape shape_;
  std::size_t layer_;
  std::size_t heads_;
  Rows rows_;
  std::size_t most_rows_of_one_ = 0;
  Buffer places_;
};

/// Turns each head of rows of `width`. `factors` has a cosine and a sine for each pair of each row, with
/// `fraction` bits, and the two of a pair are `distance` apart.
Terms rotate(Local local, const Terms& x, std::size_t width, std::span<const Word> factors, int fraction,
             std::size_t distance);

/// The same by secret angles.
Terms rotate(Local local, const Operand& x, std::size_t width, const Operand& factors, std::size_t distance);

}  // namespace tercet::masked
