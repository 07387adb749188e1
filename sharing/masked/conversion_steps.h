#pragma once

// Steps that change a value's form, scale or ring. protocols/masked/conversions.h describes each.

#include "sharing/local_kernels.h"
#include "sharing/masked/gadgets.h"

namespace tercet::masked {

struct NarrowStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  TermReader in;
  int bits;
  int drop;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, lane.template open<0>(lane.load(in, i), bits, drop));
  }
};

struct RefreshStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  TermReader in;
  int ring;
  int drop;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const auto x = lane.template open<0>(lane.load(in, i), ring, drop);
    lane.store(out, i, lane.template operand<1>(x, ring));
  }
};

struct ExtendStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  const Word* in;
  int bits;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, extend<0>(lane, lane.load(in, i), bits, ring));
  }
};

struct WidenStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  const Word* in;
  int bits;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, lane.template operand<1>(extend<0>(lane, lane.load(in, i), bits, ring), ring));
  }
};

struct LiftStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  TermReader in;
  Word offset;  ///< Which brings the value into the lower half of its ring.
  int bits;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, lift<0>(lane, lane.load(in, i) + lane.once(offset), bits, ring) - lane.once(offset));
  }
};

struct PairRefreshStep {
  static constexpr int kRounds = 1;
  static constexpr bool kOnVectors = true;
  const Word* in;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    lane.store(out, i, open_pair<0>(lane, lane.load(in, i), ring).operand);
  }
};

struct RescaleStep {
  static constexpr int kRounds = 2;
  static constexpr bool kOnVectors = true;
  TermReader in;
  int bits;
  int drop;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const auto x = lane.template open<0>(lane.load(in, i), bits, drop);
    lane.store(out, i, lane.template operand<2>(extend<1>(lane, x, bits, ring), ring));
  }
};

}  // namespace tercet::masked
