#pragma once

// How core/cpu_gemm.cc packs a matrix, and reads it back.

#include <algorithm>
#include <bit>

#include "core/cpu_gemm.h"
#include "core/cpu_multipliers.h"
#include "core/heads.h"

namespace tercet {

inline constexpr std::size_t kLineBytes = 64;
inline constexpr std::size_t kLinesAhead = 16;       // How far ahead of its use a panel is fetched.
inline constexpr std::size_t kLinesAheadAlone = 64;  // The same, where panels are read one at a time.
inline constexpr std::uint32_t kHighHalf = 0xffff0000;

template <class Element>
inline constexpr std::size_t kPanel = kLineBytes / sizeof(Element);

/// Neighbouring panels of a packed matrix.
template <class Element>
struct Panels {
  static constexpr std::size_t kBits = 8 * sizeof(Element);

  Panels(const Element* start, std::size_t depth, int kept_bits)
      : start(start), kept(kept_bits), stride(divide_up(depth * kept, kBits) * kPanel<Element>) {}

  /// Where `column` has the element that holds its `bit`.
  [[nodiscard]] std::size_t place(std::size_t column, std::size_t bit) const {
    return column / kPanel<Element> * stride + bit / kBits * kPanel<Element> + column % kPanel<Element>;
  }

  [[nodiscard]] Panels from(std::size_t column) const {
    Panels later = *this;
    later.start += place(column, 0);
    return later;
  }

  /// Entry `k` of the first columns of words. Bits above those kept are arbitrary, unless there is a `sign`.
  template <class M, std::size_t Vectors>
  void read(std::size_t k, typename M::InMemory* entries) const {
    using InMemory = typename M::InMemory;
    const std::size_t bit = k * kept;
    const Element* low = start + place(0, bit);
    const Element* high = start + place(0, bit + kept - 1);
#pragma GCC unroll 8
    for (std::size_t v = 0; v < Vectors; ++v) {
      const std::size_t column = place(v * M::kLanes, 0);
      if (v * M::kLanes % kPanel<Element> == 0)
        __builtin_prefetch(low + column + kLinesAhead * kPanel<Element>, 0, 2);
      entries[v] = *reinterpret_cast<const InMemory*>(low + column);
      const InMemory rest = *reinterpret_cast<const InMemory*>(high + column);
      if (kept < kBits) entries[v] = entries[v] >> (bit % kBits) | rest << (-bit % kBits);
      if (sign != 0) entries[v] = ((entries[v] & (2 * sign - 1)) ^ sign) - sign;
    }
  }

  /// The same for floats, of which `Shared` share an element.
  template <class M, std::size_t Vectors, std::size_t Shared>
  void read_floats(std::size_t k, typename M::Vector* entries) const {
    using Bits = typename Lanes<std::uint32_t, sizeof(typename M::Vector), 1, 1>::InMemory;
    constexpr bool kAlone = Vectors * M::kLanes == kPanel<Element>;
#pragma GCC unroll 8
    for (std::size_t v = 0; v < Vectors; ++v) {
      const Element* at = start + k / Shared * kPanel<Element> + place(v * M::kLanes, 0);
      if (v * M::kLanes % kPanel<Element> == 0 && k % Shared == 0)
        __builtin_prefetch(at + (kAlone ? kLinesAheadAlone : kLinesAhead) * kPanel<Element>, 0,
                           kAlone ? 3 : 2);
      const Bits bits = *reinterpret_cast<const Bits*>(at);
      entries[v] = typename M::Vector(Shared == 1 ? bits : k % 2 == 0 ? bits << 16 : bits & kHighHalf);
    }
  }

  const Element* start;
  std::size_t kept;
  std::size_t stride;
  Element sign = 0;  ///< The top bit of those kept, where it must be extended.
};

/// One panel of floats, of which two share an element.
inline void pack_halves(const float* in, const PackSource source, std::size_t rows, std::size_t depth,
                        float* out) {
  for (std::size_t k = 0; k < depth; k += 2, in += 2 * source.depth_stride, out += kPanel<float>) {
    const std::size_t next = k + 1 < depth ? source.depth_stride : 0;
    for (std::size_t row = 0; row < rows; ++row) {
      const auto bits = [&](std::size_t at) {
        return std::bit_cast<std::uint32_t>(in[row * source.row_stride + at]);
      };
      out[row] = std::bit_cast<float>(bits(0) >> 16 | (bits(next) & kHighHalf));
    }
  }
}

template <class Value, class Element>
std::size_t CpuGemm<Value, Element>::packed_elements(MatrixShape shape, int kept_bits) {
  return shape.batch * divide_up(shape.rows, kPanel<Element>) *
         Panels<Element>(nullptr, shape.depth, kept_bits).stride;
}

template <class Value, class Element>
void CpuGemm<Value, Element>::pack(ThreadPool& pool, const Value* matrix, MatrixShape shape, Element* packed,
                                   PackForm form, int kept_bits) {
  constexpr std::size_t kRows = kPanel<Element>;
  const PackSource source(shape, form);
  const Panels<Element> layout(packed, shape.depth, kept_bits);
  const std::size_t panels = divide_up(shape.rows, kRows);
  const auto pack_panel = [=](std::size_t panel) {
    const std::size_t first = panel % panels * kRows;
    const std::size_t rows = std::min(kRows, shape.rows - first);
    std::size_t in = source.row_start(panel / panels, first);
    Element* out = packed + panel * layout.stride;
    std::fill_n(out, layout.stride, Element{});
    if constexpr (!std::is_integral_v<Element>) {
      if (kept_bits < kElementBits) return pack_halves(matrix + in, source, rows, shape.depth, out);
    }
    for (std::size_t k = 0; k < shape.depth; ++k, in += source.depth_stride) {
      const std::size_t bit = k * layout.kept;
      Element* low = out + layout.place(0, bit);
      Element* high = out + layout.place(0, bit + layout.kept - 1);
      for (std::size_t row = 0; row < rows; ++row) {
        if constexpr (std::is_integral_v<Element>) {
          const auto entry =
              static_cast<Element>(low_bits(source.entry(matrix, in + row * source.row_stride), kept_bits));
          low[row] |= entry << (bit % kElementBits);
          if (high != low) high[row] = entry >> (-bit % kElementBits);
        } else {
          low[row] = matrix[in + row * source.row_stride];
        }
      }
    }
  };
  const std::size_t grain = divide_up(1 << 15, kRows * shape.depth);
  pool.for_each(shape.batch * panels, grain, [&](std::size_t begin, std::size_t end) {
    for (std::size_t panel = begin; panel < end; ++panel) pack_panel(panel);
  });
}

}  // namespace tercet
