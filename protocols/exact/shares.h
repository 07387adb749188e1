#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/device.h"
#include "sharing/exact/number_kernels.h"
#include "sharing/layout.h"

namespace tercet::exact {

using Integers = std::vector<std::int64_t>;
using Indices = std::vector<Word>;

/// A party's words of a secret, on its device: two replicated components, or one Shamir share or cleartext.
struct Parts {
  std::array<Buffer, 2> words;

  static Parts allocate(Device& device, int count, std::size_t size);

  [[nodiscard]] int count() const { return words[1].size() == 0 ? 1 : 2; }
  [[nodiscard]] std::size_t size() const { return words[0].size(); }
  [[nodiscard]] Source source() const { return {{words[0].data(), words[1].data()}}; }
  [[nodiscard]] Target target() const { return {{words[0].data(), words[1].data()}}; }
  [[nodiscard]] Parts slice(std::size_t first, std::size_t size) const;
};

/// Shared integers.
struct Number {
  Parts parts;
  int ring = 64;  ///< They are right modulo 2^ring. In a field they are simply right, and this is 64.

  [[nodiscard]] std::size_t size() const { return parts.size(); }
  [[nodiscard]] Number slice(std::size_t first, std::size_t size) const {
    return {parts.slice(first, size), ring};
  }
};

/// Throws bad_input unless it has 1 to 64 bits. Rings follow from the owner's plan, and in any other the two
/// copies of a component would differ.
void check_ring(int ring);

/// Shared bits: some planes, each with one bit of `count` elements and padded to whole words.
struct Bits {
  Parts parts;
  std::size_t count = 0;

  [[nodiscard]] std::size_t words() const { return divide_up(count, 64); }
  [[nodiscard]] std::size_t planes() const { return parts.size() / words(); }
  [[nodiscard]] Bits slice(std::size_t first_plane, std::size_t planes) const {
    return {parts.slice(first_plane * words(), planes * words()), count};
  }

  /// Each `group` planes as one, padding included.
  [[nodiscard]] Bits merged(std::size_t group) const { return {parts, group * 64 * words()}; }
};

/// Cuts a tensor into consecutive runs, none of them empty.
class Runs {
 public:
  Runs() = default;
  Runs(std::size_t count, std::size_t length);

  void append(std::size_t length) { starts_.push_back(starts_.back() + length); }

  [[nodiscard]] std::size_t count() const { return starts_.size() - 1; }
  [[nodiscard]] std::size_t elements() const { return starts_.back(); }
  [[nodiscard]] std::size_t length(std::size_t run) const { return starts_[run + 1] - starts_[run]; }
  [[nodiscard]] std::size_t longest() const;
  [[nodiscard]] const Indices& starts() const { return starts_; }

  /// The run of each element.
  [[nodiscard]] Indices owners() const;

 private:
  Indices starts_ = {0};
};

/// Sizes and strides of up to four axes. The last varies fastest.
using Axes = std::initializer_list<std::array<std::size_t, 2>>;

// These move words about, and so serve every form of share.
Parts gather(Device& device, const Parts& x, Axes axes);
Parts take(Device& device, const Parts& x, const Indices& sources);
Parts join(Device& device, std::span<const Parts> pieces);
void copy(Device& device, const Parts& from, const Parts& to);
void copy_between(Device& source, const Parts& from, Device& target,
                  const Parts& to);  ///< Waits for `source`.
Bits take(Device& device, const Bits& x, const Indices& sources);

/// Planes of the low `width` bits of each part.
Bits into_planes(Device& device, const Parts& x, int width);

Buffer upload(Device& device, std::span<const std::int64_t> integers);

}  // namespace tercet::exact
