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
// Everything that leaves a party in a step is written by a function below. Each takes its pad from a cursor
// that only moves forward, except show(), which is for the keys of sharing/masked/prefix_tree.h alone.

#include <type_traits>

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

/// One number from each evaluator.
template <class Number>
struct Both {
  Number own = 0;    ///< At the helper, the first evaluator's,
  Number other = 0;  ///< and the second's.
};

/// A step that `Shows` deals nothing, and what its helper sends goes to both evaluators. A `Number` is a
/// Word, or a Wide for rings of up to 128 bits.
template <int Pass, int Rounds, bool Shows = false>
class Lane {
 public:
  static constexpr bool kHelper = Pass < 0;
  static constexpr bool kLast = Pass == kHelperPass || Pass == Rounds;  ///< This pass stores the result.

  template <class Number>
  using Given = std::type_identity_t<Number>;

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
  [[nodiscard]] TERCET_INLINE auto load(const Source& source, std::size_t i) const {
    if constexpr (Pass == kMeasuringPass) {
      return std::decay_t<decltype(source[i])>{};
    } else {
      return source[i];
    }
  }

  TERCET_INLINE void store(Word* out, std::size_t i, Word value) const {
    if constexpr (kLast) out[i] = value;
  }

  /// As WideWords reads it.
  TERCET_INLINE void store_wide(Word* out, std::size_t stride, std::size_t i, Wide value) const {
    store(out, i, static_cast<Word>(value));
    store(out, stride + i, static_cast<Word>(value >> 64));
  }

  [[nodiscard]] TERCET_INLINE bool is_first() const {
    return !kHelper && wires_.is_first;
  }

  /// A public number as a masked value.
  [[nodiscard]] TERCET_INLINE Word constant(Word value) const {
    return kHelper ? 0 : value;
  }

  /// A number that both evaluators know, as an additive term.
  template <class Number = Word>
  [[nodiscard]] TERCET_INLINE Number once(Given<Number> value) const {
    return is_first() ? value : 0;
  }

  /// A masked value as an additive term.
  [[nodiscard]] TERCET_INLINE Word term(Word masked) const {
    return kHelper ? -masked : once(masked);
  }

  /// Splits the helper's `value` between the evaluators, modulo 2^bits. The helper's term is 0.
  template <int Round, class Number = Word>
  TERCET_INLINE Number deal(Given<Number> value, int bits) {
    const Number part = take_dealt<Round, Number>(bits);
    send_rest<Round, Number>(value - part, bits);
    return kHelper ? 0 : part;
  }

  /// Deals `value(j)` for each j below `count`. An evaluator gets its part of the one at `index`.
  template <int Round, class Values>
  TERCET_INLINE Word deal_table(int count, Word index, int bits, const Values& value) {
    if constexpr (Pass == kHelperPass) {
      for (int j = 0; j < count; ++j) deal<Round>(value(static_cast<Word>(j)), bits);
      return 0;
    } else {
      const std::size_t end = cursors_[Round].dealt + static_cast<std::size_t>(count) * bits;
      cursors_[Round].dealt += index * bits;
      const Word part = take_dealt<Round, Word>(bits);
      cursors_[Round].dealt = end;
      return part;
    }
  }

  /// Splits the helper's `value` by XOR. The helper gets the first evaluator's part.
  template <int Round>
  TERCET_INLINE Word deal_bits(Word value, int bits) {
    const Word part = take_dealt<Round, Word>(bits);
    send_rest<Round, Word>(value ^ part, bits);
    return part;
  }

  /// Deals the mask of `masked`, and returns the operand of products: m − 2λA, m − 2λB or λB − λA.
  template <int Round>
  TERCET_INLINE Word operand(Word masked, int bits) {
    const Word part = take_dealt<Round, Word>(bits);
    if constexpr (!kHelper) return masked - 2 * part;
    const Word rest = low_bits(masked - part, bits);
    send_rest<Round, Word>(rest, bits);
    return b_less_a(Both<Word>{part, rest});
  }

  /// For the helper: party 1's number less party 0's.
  template <class Number>
  [[nodiscard]] TERCET_INLINE Number b_less_a(Both<Number> parts) const {
    return wires_.first_is_a ? parts.other - parts.own : parts.own - parts.other;
  }

  /// From additive terms of z modulo 2^(bits + drop), a masked z / 2^drop modulo 2^bits. The rounding
  /// errs by under 1.5, and by 2^−(drop + 1) on average.
  template <int Round, class Number = Word>
  TERCET_INLINE Number open(Given<Number> term, int bits, int drop = 0) {
    const Both<Number> pads = take_pads<Round, Number>(bits + drop);
    const Number own = (term + pads.own + once<Number>(Number{1} << drop >> 1)) >> drop;
    const Both<Number> messages = exchange<Round>(own, bits);
    return low_part_of(kHelper ? (pads.own + pads.other - term) >> drop : messages.own + messages.other,
                       bits);
  }

  /// From XOR terms, masked bits: the value is m XOR λ.
  template <int Round>
  TERCET_INLINE Word open_bits(Word term, int bits) {
    const Both<Word> pads = take_pads<Round, Word>(bits);
    const Both<Word> messages = exchange<Round>(term ^ pads.own, bits);
    return low_bits(kHelper ? pads.own ^ pads.other ^ term : messages.own ^ messages.other, bits);
  }

  /// Each evaluator sends its `value` plus a pad, modulo 2^bits. They get both messages, and the helper both
  /// pads.
  template <int Round, class Number = Word>
  TERCET_INLINE Both<Number> swap(Given<Number> value, int bits) {
    const Both<Number> pads = take_pads<Round, Number>(bits);
    const Both<Number> messages = exchange<Round>(value + pads.own, bits);
    return kHelper ? pads : messages;
  }

  /// Random bits that each evaluator has with the helper alone, for the step's last pass.
  TERCET_INLINE Both<Wide> seeds(int bits) {
    return take_pads<Rounds, Wide>(bits);
  }

  /// Gives the helper's `value` to both evaluators as it is, for the step's last pass.
  TERCET_INLINE Wide show(Wide value, int bits) {
    static_assert(Shows);
    const std::size_t position = cursors_[Rounds].dealt;
    cursors_[Rounds].dealt += bits;
    if constexpr (Pass == kHelperPass) write_number(wires_.rounds[Rounds].sent, position, bits, value);
    if constexpr (Pass == Rounds) return read_number<Wide>(wires_.rounds[Rounds].dealt, position, bits);
    return low_part_of(value, bits);
  }

  /// After a measuring pass over element 0.
  [[nodiscard]] RoundLayout measured(int round) const {
    return cursors_[round];
  }

 private:
  template <int Round, class Number>
  TERCET_INLINE Number take_dealt(int bits) {
    static_assert(Round <= Rounds && Rounds <= kMaxRounds && !Shows);
    const std::size_t position = cursors_[Round].dealt;
    cursors_[Round].dealt += bits;
    if constexpr (Pass == kHelperPass || Pass >= Round)
      return read_number<Number>(wires_.rounds[Round].dealt, position, bits);
    return 0;
  }

  template <int Round, class Number>
  TERCET_INLINE void send_rest(Number rest, int bits) {
    if (Pass == kHelperPass)
      write_number(wires_.rounds[Round].sent, cursors_[Round].dealt - bits, bits, rest);
  }

  template <int Round, class Number>
  TERCET_INLINE Both<Number> take_pads(int bits) {
    const RoundWires& wires = wires_.rounds[Round];
    const std::size_t position = cursors_[Round].pad;
    cursors_[Round].pad += bits;
    Both<Number> pads;
    if (Pass == kHelperPass || Pass == Round) pads.own = read_number<Number>(wires.pad, position, bits);
    if (Pass == kHelperPass) pads.other = read_number<Number>(wires.second_pad, position, bits);
    return pads;
  }

  template <int Round, class Number>
  TERCET_INLINE Both<Number> exchange(Number padded, int bits) {
    static_assert(Round < Rounds);
    const RoundWires& wires = wires_.rounds[Round];
    const std::size_t position = cursors_[Round].opened;
    cursors_[Round].opened += bits;
    if (Pass == Round) write_number(wires.sent, position, bits, padded);
    if (Pass <= Round) return {};
    return {read_number<Number>(wires.sent, position, bits),
            read_number<Number>(wires.received, position, bits)};
  }

  const Wires& wires_;
  RoundLayout cursors_[kMaxRounds + 1];
};

template <class Step>
inline constexpr bool kStepShows = requires {
  Step::kShows;
};

template <class Step, int Pass>
using LaneOf = Lane<Pass, Step::kRounds, kStepShows<Step>>;

/// The kernel for one pass of a step, over a tile of its elements.
template <class Step, int Pass>
struct StepPass {
  Step step;
  Wires wires;

  TERCET_INLINE void operator()(std::size_t element) const {
    LaneOf<Step, Pass> lane(wires, element);
    step.run(lane, wires.first_element + element);
  }
};

}  // namespace tercet::masked
