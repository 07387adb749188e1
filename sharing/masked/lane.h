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
// A step with `kOnVectors` computes on WordOf<Lane> and WideOf<Lane>, and never branches on them. A CPU then
// gives it a lane of vectors, which does several neighbouring elements at once.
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

/// In each buffer of such a step, the elements of whole blocks take turns among 8 tracks, so that a vector's
/// fields lie at the same bits of neighbouring words. A block fills its words, and the elements after the
/// last follow one another. The messages depend on this, so it is part of the protocol.
inline constexpr std::uint32_t kTracks = 8;
inline constexpr std::size_t kBlockElements = 64 * kTracks;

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
  std::size_t interleaved = 0;        ///< How many of its elements are in blocks.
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
template <int Pass, int Rounds, bool Shows = false, class Words = Word>
class Lane {
  static constexpr bool kScalar = std::is_same_v<Words, Word>;

 public:
  using Narrow = Words;
  using Index = std::conditional_t<kScalar, std::uint32_t, Words>;

  static constexpr bool kHelper = Pass < 0;
  static constexpr bool kLast = Pass == kHelperPass || Pass == Rounds;  ///< This pass stores the result.

  template <class Number>
  using Given = std::type_identity_t<Number>;

  TERCET_INLINE Lane(const Wires& wires, std::size_t element, bool interleaved = false) : wires_(wires) {
    if (interleaved) track_ = {static_cast<std::uint32_t>(element % kTracks), kTracks};
    const std::size_t before = interleaved ? element / kTracks : element;
    TERCET_UNROLL
    for (int round = 0; round <= kMaxRounds; ++round) {
      const RoundLayout& layout = wires.rounds[round].layout;
      cursors_[round] = {before * layout.dealt, before * layout.pad, before * layout.opened};
    }
  }

  /// Element `i` of an input.
  template <class Source>
  [[nodiscard]] TERCET_INLINE auto load(const Source& source, std::size_t i) const {
    if constexpr (Pass == kMeasuringPass) {
      return decltype(load_at<Words>(source, i)){};
    } else {
      return load_at<Words>(source, i);
    }
  }

  /// The number of element `i`, from which to compute a place to gather() from.
  [[nodiscard]] TERCET_INLINE Index index(std::size_t i) const {
    if constexpr (kScalar) {
      return static_cast<Index>(i);
    } else {
      return Words::counting(i);
    }
  }

  template <class Source>
  [[nodiscard]] TERCET_INLINE auto gather(const Source& source, const Index& place) const {
    if constexpr (kScalar) {
      return load(source, place);
    } else {
      return Words::load(source, place);
    }
  }

  TERCET_INLINE void store(Word* out, std::size_t i, Words value) const {
    if constexpr (kLast) store_at(out, i, value);
  }

  /// As WideWords reads it.
  template <class Number>
  TERCET_INLINE void store_wide(Word* out, std::size_t stride, std::size_t i, Number value) const {
    store(out, i, low_word(value));
    store(out, stride + i, high_word(value));
  }

  [[nodiscard]] TERCET_INLINE bool is_first() const { return !kHelper && wires_.is_first; }

  /// A public number as a masked value.
  [[nodiscard]] TERCET_INLINE Word constant(Word value) const { return kHelper ? 0 : value; }

  /// A number that both evaluators know, as an additive term.
  template <class Number = Words>
  [[nodiscard]] TERCET_INLINE Number once(Given<Number> value) const {
    return is_first() ? value : 0;
  }

  /// A masked value as an additive term.
  [[nodiscard]] TERCET_INLINE Words term(Words masked) const { return kHelper ? -masked : once(masked); }

  /// Splits the helper's `value` between the evaluators, modulo 2^bits. The helper's term is 0.
  template <int Round, class Number = Words>
  TERCET_INLINE Number deal(Given<Number> value, int bits) {
    const Number part = take_dealt<Round, Number>(bits);
    send_rest<Round, Number>(value - part, bits);
    return kHelper ? 0 : part;
  }

  /// Deals `value(j)` for each j below `count`. An evaluator gets its part of the one at `index`.
  template <int Round, class Values>
  TERCET_INLINE Words deal_table(int count, Words index, int bits, const Values& value) {
    if constexpr (Pass == kHelperPass) {
      for (int j = 0; j < count; ++j) deal<Round>(value(static_cast<Word>(j)), bits);
      return 0;
    } else if constexpr (!kScalar) {
      Words part = 0;
      for (int j = 0; j < count; ++j) part |= take_dealt<Round, Words>(bits) & -one_if_equal(index, j);
      return part;
    } else {
      const std::size_t end = cursors_[Round].dealt + static_cast<std::size_t>(count) * bits;
      cursors_[Round].dealt += index * bits;
      const Words part = take_dealt<Round, Words>(bits);
      cursors_[Round].dealt = end;
      return part;
    }
  }

  /// Splits the helper's `value` by XOR. The helper gets the first evaluator's part.
  template <int Round>
  TERCET_INLINE Words deal_bits(Words value, int bits) {
    const Words part = take_dealt<Round, Words>(bits);
    send_rest<Round, Words>(value ^ part, bits);
    return part;
  }

  /// Deals the mask of `masked`, and returns the operand of products: m − 2λA, m − 2λB or λB − λA.
  template <int Round>
  TERCET_INLINE Words operand(Words masked, int bits) {
    const Words part = take_dealt<Round, Words>(bits);
    if constexpr (!kHelper) return masked - 2 * part;
    const Words rest = low_bits(masked - part, bits);
    send_rest<Round, Words>(rest, bits);
    return b_less_a(Both<Words>{part, rest});
  }

  /// For the helper: party 1's number less party 0's.
  template <class Number>
  [[nodiscard]] TERCET_INLINE Number b_less_a(Both<Number> parts) const {
    return wires_.first_is_a ? parts.other - parts.own : parts.own - parts.other;
  }

  /// From additive terms of z modulo 2^(bits + drop), a masked z / 2^drop modulo 2^bits. The rounding
  /// errs by under 1.5, and by 2^−(drop + 1) on average.
  template <int Round, class Number = Words>
  TERCET_INLINE Number open(Given<Number> term, int bits, int drop = 0) {
    const Both<Number> pads = take_pads<Round, Number>(bits + drop);
    const Number own = (term + pads.own + once<Number>(Number{1} << drop >> 1)) >> drop;
    const Both<Number> messages = exchange<Round>(own, bits);
    return low_part_of(kHelper ? (pads.own + pads.other - term) >> drop : messages.own + messages.other,
                       bits);
  }

  /// From XOR terms, masked bits: the value is m XOR λ.
  template <int Round>
  TERCET_INLINE Words open_bits(Words term, int bits) {
    const Both<Words> pads = take_pads<Round, Words>(bits);
    const Both<Words> messages = exchange<Round>(term ^ pads.own, bits);
    return low_bits(kHelper ? pads.own ^ pads.other ^ term : messages.own ^ messages.other, bits);
  }

  /// Each evaluator sends its `value` plus a pad, modulo 2^bits. They get both messages, and the helper both
  /// pads.
  template <int Round, class Number = Words>
  TERCET_INLINE Both<Number> swap(Given<Number> value, int bits) {
    const Both<Number> pads = take_pads<Round, Number>(bits);
    const Both<Number> messages = exchange<Round>(value + pads.own, bits);
    return kHelper ? pads : messages;
  }

  /// Random bits that each evaluator has with the helper alone, for the step's last pass.
  TERCET_INLINE Both<Wide> seeds(int bits) { return take_pads<Rounds, Wide>(bits); }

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
  [[nodiscard]] RoundLayout measured(int round) const { return cursors_[round]; }

 private:
  template <int Round, class Number>
  TERCET_INLINE Number take_dealt(int bits) {
    static_assert(Round <= Rounds && Rounds <= kMaxRounds && !Shows);
    const std::size_t position = cursors_[Round].dealt;
    cursors_[Round].dealt += bits;
    if constexpr (Pass == kHelperPass || Pass >= Round)
      return read_number<Number>(wires_.rounds[Round].dealt, position, bits, track_);
    return 0;
  }

  template <int Round, class Number>
  TERCET_INLINE void send_rest(Number rest, int bits) {
    if (Pass == kHelperPass)
      write_number(wires_.rounds[Round].sent, cursors_[Round].dealt - bits, bits, rest, track_);
  }

  template <int Round, class Number>
  TERCET_INLINE Both<Number> take_pads(int bits) {
    const RoundWires& wires = wires_.rounds[Round];
    const std::size_t position = cursors_[Round].pad;
    cursors_[Round].pad += bits;
    Both<Number> pads;
    if (Pass == kHelperPass || Pass == Round)
      pads.own = read_number<Number>(wires.pad, position, bits, track_);
    if (Pass == kHelperPass) pads.other = read_number<Number>(wires.second_pad, position, bits, track_);
    return pads;
  }

  template <int Round, class Number>
  TERCET_INLINE Both<Number> exchange(Number padded, int bits) {
    static_assert(Round < Rounds);
    const RoundWires& wires = wires_.rounds[Round];
    const std::size_t position = cursors_[Round].opened;
    cursors_[Round].opened += bits;
    if (Pass == Round) write_number(wires.sent, position, bits, padded, track_);
    if (Pass <= Round) return {};
    return {read_number<Number>(wires.sent, position, bits, track_),
            read_number<Number>(wires.received, position, bits, track_)};
  }

  const Wires& wires_;
  Track track_;
  RoundLayout cursors_[kMaxRounds + 1];
};

template <class Lane>
using WordOf = typename Lane::Narrow;

template <class Lane>
using WideOf = decltype(join_words(WordOf<Lane>{}, WordOf<Lane>{}));

template <class Step>
inline constexpr bool kStepShows = requires {
  Step::kShows;
};

template <class Step>
inline constexpr bool kStepOnVectors = requires {
  Step::kOnVectors;
};

template <class Step, int Pass, class Words = Word>
using LaneOf = Lane<Pass, Step::kRounds, kStepShows<Step>, Words>;

/// The kernel for one pass of a step, over a tile of its elements.
template <class Step, int Pass>
struct StepPass {
  static constexpr bool kOnVectors = kStepOnVectors<Step>;
  Step step;
  Wires wires;

  static StepPass over(std::size_t count, const Step& step, Wires wires) {
    wires.interleaved = kOnVectors ? count - count % kBlockElements : 0;
    return {step, wires};
  }

  /// A vector must lie within the blocks.
  template <class Words = Word>
  TERCET_INLINE void operator()(std::size_t element) const {
    const bool interleaved = kOnVectors && (!std::is_same_v<Words, Word> || element < wires.interleaved);
    LaneOf<Step, Pass, Words> lane(wires, element, interleaved);
    step.run(lane, wires.first_element + element);
  }
};

}  // namespace tercet::masked
