#include "sharing/masked/pages.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "sharing/launch.h"

namespace tercet::masked {
namespace {

template <class Item>
Buffer upload_items(Device& device, const std::vector<Item>& items) {
  const auto bytes = std::as_bytes(std::span(items));
  return device.upload(bytes.size(),
                       [&](std::span<std::byte> to) { std::memcpy(to.data(), bytes.data(), bytes.size()); });
}

Rows causal_rows(Device& device, std::span<const PagedStretch> stretches, std::size_t heads) {
  std::vector<std::size_t> lengths;
  for (const PagedStretch& stretch : stretches) {
    for (std::size_t token = 0; token < stretch.count; ++token)
      lengths.insert(lengths.end(), heads, stretch.first + token + 1);
  }
  return {device, std::move(lengths)};
}

Buffer rotate_words(Device& device, const TermReader& x, std::size_t size, std::size_t width,
                    const Buffer& factors, std::size_t distance) {
  const std::size_t head_width = factors.size() / (size / width);
  ensure(head_width > 0 && width % head_width == 0 && head_width % (2 * distance) == 0,
         "heads do not match their rotation");
  Buffer out = device.allocate(size);
  launch(device,
         Rotate{x, factors.data(), static_cast<std::uint32_t>(width), static_cast<std::uint32_t>(head_width),
                static_cast<std::uint32_t>(distance), out.data()},
         size, 4);
  return out;
}

}  // namespace

Pages::Pages(PagePool& pool, std::size_t slots, const Saved& saved) : pool_(pool), slots_(slots) {
  const std::size_t count = divide_up(slots, kPageSlots);
  ensure(count <= pool.free_ && slots <= shape().most_slots, "a sequence of ", slots,
         " slots does not fit the cache");
  std::vector<Word*> addresses;
  while (pages_.size() < count) {
    if (pages_.size() < saved.size()) {
      // It takes the place of an idle page, so that the pool holds no more than was ever in use at once.
      if (!pool.idle_.empty()) pool.idle_.pop_back();
      pool.idle_.push_back(pool.device_.upload_words(saved[pages_.size()]));
    }
    if (pool.idle_.empty()) pool.idle_.push_back(pool.device_.allocate(shape().page_words()));
    addresses.push_back(pages_.emplace_back(std::move(pool.idle_.back())).data());
    pool.idle_.pop_back();
  }
  table_ = upload_items(pool.device_, addresses);
  pool.free_ -= count;
}

Pages::~Pages() {
  pool_.free_ += pages_.size();
  pool_.idle_.insert(pool_.idle_.end(), pages_.begin(), pages_.end());
}

Word* const* Pages::table() const {
  return reinterpret_cast<Word* const*>(table_.data());
}

Pages::Saved Pages::save(std::size_t slots) const {
  Saved saved;
  while (saved.size() * kPageSlots < slots)
    saved.push_back(pool_.device_.download_words(pages_.at(saved.size())));
  return saved;
}

PagedLayer::PagedLayer(Local local, std::span<const PagedStretch> stretches, std::size_t layer,
                       std::size_t heads)
    : local_(local),
      shape_(stretches.front().pages->shape()),
      layer_(layer),
      heads_(heads),
      rows_(causal_rows(local.device(), stretches, heads)) {
  ensure(layer < shape_.layers && heads % shape_.key_heads == 0, "a layer does not match its cache");
  std::vector<TokenPlace> places;
  for (const auto& [pages, present, first, count] : stretches) {
    ensure(first + count <= pages->slots(), "a sequence has outgrown its pages");
    most_rows_of_one_ = std::max(most_rows_of_one_, count * heads);
    for (std::size_t slot = first; slot < first + count; ++slot) {
      places.push_back({pages->table(), present->words.data(), static_cast<std::uint32_t>(present->size()),
                        static_cast<std::uint32_t>(slot)});
    }
  }
  places_ = upload_items(local.device(), places);
}

PagedHeads PagedLayer::store(const Operand& newest, std::size_t part) const {
  ensure(newest.size() == rows_.count() / heads_ * shape_.key_heads * shape_.head_width,
         "keys or values do not match their cache");
  const PagedHeads cache = {reinterpret_cast<const TokenPlace*>(places_.data()), part * shape_.part_words(),
                            static_cast<std::uint32_t>(shape_.key_heads),
                            static_cast<std::uint32_t>(shape_.head_width)};
  launch(local_.device(), StoreInPages{newest.words.data(), cache}, newest.size());
  return cache;
}

Terms PagedLayer::scores(const Operand& queries, const Operand& keys, int raise_log2) const {
  ensure(queries.size() == rows_.count() * shape_.head_width, "queries do not match their cache");
  const int fraction = queries.fraction + keys.fraction;
  // The operands of a public number are the number twice, and 0.
  const Word raise = local_.party() == kHelper ? 0 : Word{1} << (raise_log2 + fraction);
  const Buffer out = local_.device().allocate(rows_.size());
  launch(local_.device(),
         PagedScores{queries.words.data(), store(keys, 2 * layer_), rows_.map(),
                     static_cast<std::uint32_t>(heads_), raise, out.data()},
         out.size(), shape_.head_width);
  return {out, std::min(queries.ring, keys.ring), fraction, Form::product};
}

Terms PagedLayer::mix(const Operand& weights, const Operand& values) const {
  ensure(weights.size() == rows_.size(), "weights do not match their cache");
  // A few long rows are cut up, or most of a GPU would have nothing to do.
  constexpr std::size_t kEnoughCalls = 1 << 14;
  const std::size_t size = rows_.count() * shape_.head_width;
  const std::size_t calls = rows_.count() * divide_up(shape_.head_width, PagedMix::kColumns);
  const std::size_t parts = std::min(divide_up(kEnoughCalls, calls), divide_up(rows_.longest(), kPageSlots));
  Buffer out = local_.device().allocate(size * parts);
  launch(local_.device(),
         PagedMix{weights.words.data(), store(values, 2 * layer_ + 1), rows_.map(),
                  static_cast<std::uint32_t>(heads_), static_cast<std::uint32_t>(parts), out.data()},
         calls * parts, PagedMix::kColumns * rows_.longest() / parts);
  if (parts > 1) out = row_sums(local_, {out}, Rows(size, parts)).words;
  return {out, std::min(weights.ring, values.ring), weights.fraction + values.fraction, Form::product};
}

Terms rotate(Local local, const Terms& x, std::size_t width, std::span<const Word> factors, int fraction,
             std::size_t distance) {
  return {rotate_words(local.device(), local.reader(x), x.size(), width, local.device().upload_words(factors),
                       distance),
          x.ring, x.fraction + fraction};
}

Terms rotate(Local local, const Operand& x, std::size_t width, const Operand& factors, std::size_t distance) {
  return {rotate_words(local.device(), {x.words.data()}, x.size(), width, factors.words, distance),
          std::min(x.ring, factors.ring), x.fraction + factors.fraction, Form::product};
}

}  // namespace tercet::masked
