#pragma once

// A step of the masked protocol is straight-line code for one element, written against a Lane. The same
// code serves all three parties: a masked value x = m − λ is m in an evaluator's lane and λ in the
// helper's.
//
// The helper needs no message, so it runs the code once. An evaluator runs it once a round and once
// more for the result. Each pass reads what earlier rounds opened, writes its own round's message and
// skips the rest, which the compiler then removes. A value opened in round R may thus be used only by
// calls marked with a later round.
//
// Everything that leaves a party in a step is written by open(), open_bits(), deal() or deal_bits()
// below, and each of them takes its pad from a cursor that only moves forward.

#include "core/portable.h"
#include "sharing/packed_bits.h"

namespace tercet::masked {

inline constexpr int kMaxRounds = 4;

/// The pass of the helper, and a dry run of it that touches no memory and measures the Layout.
inline constexpr int kHelperPass = -1;
inline constexpr int kMeasuringPass = -2;

/// The bits that one element takes in each buffer of a round.
struct RoundLayout {
  std::size_t dealt = 0;
  std::size_t pad = 0;
  std::size_t opened = 0;
};

/// The buffers of a round. The first evaluator draws its part of what is dealt from the key that it has
/// with the helper; the second is sent the rest.
struct RoundWires {
  RoundLayout layout;
  const Word* dealt = nullptr;       ///< An evaluator's part. The helper has the first evaluator's.
  const Word* pad = nullptr;         ///< An evaluator's pads. The helper has the first evaluator's,
  const Word* second_pad = nullptr;  ///< and here the second's.
  Word* sent = nullptr;              ///< To the other evaluator, or from the helper to the second.
  const Word* received = nullptr;    ///< From the other evaluator.
};

struct Wires {
  RoundWires rounds[kMaxRounds + 1];  ///< A step's result may use dealt values, but opens nothing.
  std::size_t first_element = 0;      ///< Of the tile that these buffers are for.
  bool is_first = false;              ///< This party is the first evaluator.
  bool first_is_a = false;            ///< The first evaluator is party 0.
};

template <int Pass, int Rounds>
class Lane {
 public:
  static constexpr bool kHelper = Pass < 0;

  TERCET_INLINE Lane(const Wires& wires, std::size_t element) : wires_(wires) {
#ifndef __CUDACC__
#pragma GCC unroll 5
#endif
    for (int round = 0; round <= kMaxRounds; ++round) {
      const RoundLayout& layout = wires.rounds[round].layout;
      cursors_[round] = {element * layout.dealt, element * layout.pad, element * layout.opened};
    }
  }

  /// Element `i` of an input.
  template <class Source>
  [[nodiscard]] TERCET_INLINE Word load(const Source& source, std::size_t i) const {
    if constexpr (Pass == kMeasuringPass) {
      return 0;
    } else {
      return source[i];
    }
  }

  TERCET_INLINE void store(Word* out, std::size_t i, Word value) const {
    if constexpr (Pass == kHelperPass || Pass == Rounds) out[i] = value;
  }

  [[nodiscard]] TERCET_INLINE bool is_first() const {
    return !kHelper && wires_.is_first;
  }

  /// A public number as a masked value.
  [[nodiscard]] TERCET_INLINE Word constant(Word value) const {
    return kHelper ? 0 : value;
  }

  /// A number that both evaluators know, as an additive term.
  [[nodiscard]] TERCET_INLINE Word once(Word value) const {
    return is_first() ? value : 0;
  }

  /// A masked value as an additive term.
  [[nodiscard]] TERCET_INLINE Word term(Word masked) const {
    return kHelper ? -masked : once(masked);
  }

  /// Splits the helper's `value` between the evaluators, modulo 2^bits. The helper's term is 0.
  template <int Round>
  TERCET_INLINE Word deal(Word value, int bits) {
    const Word part = take_dealt<Round>(bits);
    send_rest<Round>(value - part, bits);
    return kHelper ? 0 : part;
  }

  /// Splits the helper's `value` by XOR. The helper gets the first evaluator's part.
  template <int Round>
  TERCET_INLINE Word deal_bits(Word value, int bits) {
    const Word part = take_dealt<Round>(bits);
    send_rest<Round>(value ^ part, bits);
    return part;
  }

  /// Deals the mask of `masked`, and returns the operand of products: m − 2λA, m − 2λB or λB − λA.
  template <int Round>
  TERCET_INLINE Word operand(Word masked, int bits) {
    const Word part = take_dealt<Round>(bits);
    if constexpr (!kHelper) return masked - 2 * part;
    const Word rest = low_bits(masked - part, bits);
    send_rest<Round>(rest, bits);
    return wires_.first_is_a ? rest - part : part - rest;
  }

  /// From additive terms of z modulo 2^(bits + drop), a masked z / 2^drop modulo 2^bits. The rounding
  /// errs by under 1.5, and by 2^−(drop + 1) on average.
  template <int Round>
  TERCET_INLINE Word open(Word term, int bits, int drop = 0) {
    const Pads pads = take_pads<Round>(bits + drop);
    const Word own = (term + pads.own + once(Word{1} << drop >> 1)) >> drop;
    const Messages messages = exchange<Round>(own, bits);
    return low_bits(kHelper ? (pads.own + pads.second - term) >> drop : messages.sent + messages.received,
                    bits);
  }

  /// From XOR terms, masked bits: the value is m XOR λ.
  template <int Round>
  TERCET_INLINE Word open_bits(Word term, int bits) {
    const Pads pads = take_pads<Round>(bits);
    const Messages messages = exchange<Round>(term ^ pads.own, bits);
    return low_bits(kHelper ? pads.own ^ pads.second ^ term : messages.sent ^ messages.received, bits);
  }

  /// After a measuring pass over element 0.
  [[nodiscard]] RoundLayout measured(int round) const {
    return cursors_[round];
  }

 private:
  struct Pads {
    Word own = 0;
    Word second = 0;
  };
  struct Messages {
    Word sent = 0;
    Word received = 0;
  };

  template <int Round>
  TERCET_INLINE Word take_dealt(int bits) {
    static_assert(Round <= Rounds && Rounds <= kMaxRounds);
    const std::size_t position = cursors_[Round].dealt;
    cursors_[Round].dealt += bits;
    if constexpr (Pass == kHelperPass || Pass >= Round)
      return read_field(wires_.rounds[Round].dealt, position, bits);
    return 0;
  }

  template <int Round>
  TERCET_INLINE void send_rest(Word rest, int bits) {
    if (Pass == kHelperPass) write_field(wires_.rounds[Round].sent, cursors_[Round].dealt - bits, bits, rest);
  }

  template <int Round>
  TERCET_INLINE Pads take_pads(int bits) {
    const RoundWires& wires = wires_.rounds[Round];
    const std::size_t position = cursors_[Round].pad;
    cursors_[Round].pad += bits;
    Pads pads;
    if (Pass == kHelperPass || Pass == Round) pads.own = read_field(wires.pad, position, bits);
    if (Pass == kHelperPass) pads.second = read_field(wires.second_pad, position, bits);
    return pads;
  }

  template <int Round>
  TERCET_INLINE Messages exchange(Word padded, int bits) {
    static_assert(Round < Rounds);
    const RoundWires& wires = wires_.rounds[Round];
    const std::size_t position = cursors_[Round].opened;
    cursors_[Round].opened += bits;
    if (Pass == Round) write_field(wires.sent, position, bits, padded);
    if (Pass <= Round) return {};
    return {read_field(wires.sent, position, bits), read_field(wires.received, position, bits)};
  }

  const Wires& wires_;
  RoundLayout cursors_[kMaxRounds + 1];
};

/// The kernel for one pass of a step, over a tile of its elements.
template <class Step, int Pass>
struct StepPass {
  Step step;
  Wires wires;

  TERCET_INLINE void operator()(std::size_t element) const {
    Lane<Pass, Step::kRounds> lane(wires, element);
    step.run(lane, wires.first_element + element);
  }
};

}  // namespace tercet::masked
