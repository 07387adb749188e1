#pragma once

#include <array>
#include <span>

#include "core/device.h"
#include "sharing/layout.h"

namespace tercet::masked {

/// Parties 0 and 1 are the evaluators A and B.
inline constexpr int kHelper = 2;

/// Halving a product costs the top bit of a word, so no ring is wider.
inline constexpr int kFullRing = 63;

/// What the three parties' words are, for a secret x.
enum class Form {
  terms,    ///< Three summands of x.
  pair,     ///< The same, where the helper's is 0.
  masked,   ///< m, m and λ, where x = m − λ.
  operand,  ///< x + δ, x − δ and δ. Multiplying two of these word by word gives a product.
  product,  ///< TA, TB and TH, where x = (TA + TB) / 2 − TH.
};

/// One party's share of a fixed-point tensor, on its device.
template <Form F>
struct Shared {
  Buffer words;
  int ring = 0;  ///< The words are right modulo 2^ring.
  int fraction = 0;

  [[nodiscard]] std::size_t size() const { return words.size(); }
};

using Pair = Shared<Form::pair>;
using Masked = Shared<Form::masked>;
using Operand = Shared<Form::operand>;

/// A share of any form, to be read as additive terms times 2^shift, plus a public constant.
struct Terms {
  Buffer words;
  int ring = 0;
  int fraction = 0;
  Form form = Form::terms;
  int shift = 0;
  Word constant = 0;

  [[nodiscard]] std::size_t size() const { return words.size(); }

  /// The same numbers with at least `least` fraction bits. The ring grows by as many.
  [[nodiscard]] Terms with_fraction(int least) const;

  /// The numbers times 2^power, for a power of zero or more.
  [[nodiscard]] Terms scaled_up(int power) const;

  /// The numbers plus `units` in their last place.
  [[nodiscard]] Terms plus(Word units) const;
};

template <Form F>
Terms as_terms(const Shared<F>& x) {
  return {x.words, x.ring, x.fraction, F};
}

/// The way back, for terms that came from an operand.
Operand as_operand(const Terms& x);

/// What a product of matrices does besides multiplying, in the same kernel.
struct Fusion {
  std::size_t heads = 1;  ///< As in ProductForm.
  Operand addend;       ///< Nothing, or a row for each run of heads, with no more fraction than the product.
  int addend_log2 = 0;  ///< The addend is first multiplied by 2 to this power.
};

/// The steps that one party takes on its own shares.
class Local {
 public:
  Local(int party, Device& device) : party_(party), device_(device) {}

  [[nodiscard]] int party() const { return party_; }
  [[nodiscard]] Device& device() const { return device_; }

  [[nodiscard]] TermReader reader(const Terms& x) const;

  /// The operand of a replicated secret, whose middle component is m. It is written over the first component,
  /// which may be a model's largest tensor.
  [[nodiscard]] Operand operand(std::array<Buffer, 2> components, int fraction) const;

  /// Public whole numbers, as a masked value whose mask is zero.
  [[nodiscard]] Masked known(std::span<const Word> numbers) const;

  /// The same as an operand.
  [[nodiscard]] Operand known_operand(std::span<const Word> numbers) const;

  /// a · 2^shift + b, with b broadcast, modulo 2^ring. Neither's fraction is looked at.
  [[nodiscard]] Masked shift_and_add(const Masked& a, int shift, const Masked& b, Broadcast broadcast,
                                     int ring) const;

  /// `x` without its low `bits`, rounded up or down as its mask decides.
  [[nodiscard]] Masked drop_bits(const Masked& x, int bits) const;

  /// `x` times a whole number, read with `fraction` more fraction bits.
  [[nodiscard]] Terms times(const Terms& x, Word factor, int fraction) const;

  /// `x` times public whole numbers, which are broadcast, read with `fraction` more fraction bits.
  [[nodiscard]] Operand times(const Operand& x, std::span<const Word> factors, Broadcast broadcast,
                              int fraction) const;

  /// x · matrixᵀ for a public matrix with rows of `depth`, read with `fraction` more fraction bits.
  [[nodiscard]] Terms map(const Terms& x, std::span<const Word> matrix, std::size_t depth,
                          int fraction) const;

  /// One after another. They must have the same fraction.
  [[nodiscard]] Terms join(std::span<const Terms> parts) const;

  /// a + b and a − b, with b broadcast, at the larger fraction.
  [[nodiscard]] Terms add(const Terms& a, const Terms& b, Broadcast broadcast = {}) const;
  [[nodiscard]] Terms subtract(const Terms& a, const Terms& b, Broadcast broadcast = {}) const;

  [[nodiscard]] Terms multiply(const Operand& a, const Operand& b, Broadcast broadcast = {}) const;

  /// a · bᵀ, where `b` holds operands with `b_fraction` fraction bits.
  [[nodiscard]] Terms multiply(const Operand& a, const PackedMatrix& b, int b_fraction,
                               const Fusion& fusion = {}) const;
  [[nodiscard]] PackedMatrix pack(const Operand& b, MatrixShape shape, PackForm form = {}) const;

  /// For each row of `width` in a: its dot product with b, which is one row or as many as a.
  [[nodiscard]] Terms row_dots(const Operand& a, const Operand& b, std::size_t width) const;

  /// Rearranges a share of any form. The last of up to four axes varies fastest.
  template <class Share>
  [[nodiscard]] Share gather(Share x,
                             std::initializer_list<std::array<std::size_t, 2>> sizes_and_strides) const {
    x.words = gather_words(device_, x.words, sizes_and_strides);
    return x;
  }

  /// The listed rows of a share of any form.
  template <class Share>
  [[nodiscard]] Share take(Share x, std::span<const Word> rows, std::size_t width) const {
    x.words = take_words(x.words, rows, width);
    return x;
  }

  [[nodiscard]] Buffer take_words(const Buffer& x, std::span<const Word> rows, std::size_t width) const;

 private:
  [[nodiscard]] Terms combine(const Terms& a, const Terms& b, Broadcast broadcast, Word b_factor) const;

  int party_;
  Device& device_;
};

}  // namespace tercet::masked
