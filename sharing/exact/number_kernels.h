#pragma once

// Local steps on shared integers. A party has one or two words an element, its parts. Where it has one, the
// second pointer of each pair is null.

#include "core/mersenne.h"
#include "sharing/local_kernels.h"
#include "sharing/packed_bits.h"

namespace tercet::exact {

template <class Pointer>
struct Both {
  Pointer parts[2] = {};

  TERCET_INLINE Pointer operator[](int part) const { return parts[part]; }
  [[nodiscard]] TERCET_INLINE int count() const { return parts[1] == nullptr ? 1 : 2; }
};

using Source = Both<const Word*>;
using Target = Both<Word*>;

/// Arithmetic modulo 2^64, or in the Mersenne field.
struct Algebra {
  bool field = false;

  [[nodiscard]] TERCET_INLINE Word add(Word a, Word b) const { return field ? mersenne::add(a, b) : a + b; }
  [[nodiscard]] TERCET_INLINE Word subtract(Word a, Word b) const {
    return field ? mersenne::subtract(a, b) : a - b;
  }
  [[nodiscard]] TERCET_INLINE Word multiply(Word a, Word b) const {
    return field ? mersenne::multiply(a, b) : a * b;
  }
  [[nodiscard]] TERCET_INLINE Word from_signed(Word word) const {
    return field ? mersenne::from_signed(word) : word;
  }
};

/// out = a · a_factor + b · b_factor + constant, with b broadcast. Either of a and b may be missing.
struct Combine {
  Algebra algebra;
  Source a;
  Word a_factor = 1;
  Source b;
  Word b_factor = 1;
  Broadcast broadcast;
  Both<Word> constant;
  Target out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t j = broadcast(i);
    for (int part = 0; part < out.count(); ++part) {
      Word sum = constant[part];
      if (a[0] != nullptr) sum = algebra.add(sum, algebra.multiply(a[part][i], a_factor));
      if (b[0] != nullptr) sum = algebra.add(sum, algebra.multiply(b[part][j], b_factor));
      out[part][i] = sum;
    }
  }
};

/// Times public numbers in two's complement, which are broadcast.
struct Scale {
  Algebra algebra;
  Source in;
  const Word* factors;
  Broadcast broadcast;
  Target out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const Word factor = algebra.from_signed(factors[broadcast(i)]);
    for (int part = 0; part < out.count(); ++part) out[part][i] = algebra.multiply(in[part][i], factor);
  }
};

/// out = ((in & mask) >> drop) ^ flips, where there are flips. By default it copies.
struct Shift {
  Source in;
  Target out;
  Word mask = ~Word{0};
  int drop = 0;
  const Word* flips = nullptr;

  TERCET_INLINE void operator()(std::size_t i) const {
    const Word flipped = flips == nullptr ? 0 : flips[i];
    for (int part = 0; part < out.count(); ++part) out[part][i] = ((in[part][i] & mask) >> drop) ^ flipped;
  }
};

/// Element i is element sources[i] of `in`, or zero where that is kNowhere.
inline constexpr Word kNowhere = ~Word{0};

struct TakeElements {
  Source in;
  const Word* sources;
  Target out;

  TERCET_INLINE void operator()(std::size_t i) const {
    for (int part = 0; part < out.count(); ++part)
      out[part][i] = sources[i] == kNowhere ? 0 : in[part][sources[i]];
  }
};

/// The sum of each run of elements, or with `running` every partial sum on the way.
struct RunSums {
  Algebra algebra;
  Source in;
  const Word* starts;
  bool running;
  Target out;

  TERCET_INLINE void operator()(std::size_t run) const {
    for (int part = 0; part < out.count(); ++part) {
      Word sum = 0;
      for (std::size_t i = starts[run]; i < starts[run + 1]; ++i) {
        sum = algebra.add(sum, in[part][i]);
        if (running) out[part][i] = sum;
      }
      if (!running) out[part][run] = sum;
    }
  }
};

/// Where the factors of sums of products lie: term t of sum i is at t · term_stride + i · sum_stride.
struct DotLayout {
  std::size_t sums = 0;
  std::size_t terms = 1;
  std::size_t term_stride = 0;
  std::size_t sum_stride = 1;

  TERCET_INLINE std::size_t operator()(std::size_t term, std::size_t sum) const {
    return term * term_stride + sum * sum_stride;
  }
};

/// A party's own term of each sum of products: three of the nine products of replicated components, or the
/// one product of single parts.
struct DotTerms {
  Algebra algebra;
  Source x;
  Source y;
  DotLayout layout;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    Word sum = 0;
    for (std::size_t term = 0; term < layout.terms; ++term) {
      const std::size_t at = layout(term, i);
      sum = x.count() == 1 ? algebra.add(sum, algebra.multiply(x[0][at], y[0][at]))
                           : sum + x[0][at] * (y[0][at] + y[1][at]) + x[1][at] * y[0][at];
    }
    out[i] = sum;
  }
};

/// A term under a share of zero, cut to its ring.
struct HideTerms {
  const Word* terms;
  const Word* previous_pad;
  const Word* next_pad;
  Word mask;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    out[i] = (terms[i] + previous_pad[i] - next_pad[i]) & mask;
  }
};

/// Word i of a message made of `count` words, each of which has only `bits` bits.
struct PackWords {
  const Word* in;
  std::size_t count;
  int bits;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    std::size_t element = 64 * i / bits;
    const int skipped = static_cast<int>(64 * i - element * bits);
    Word word = in[element] >> skipped;
    for (int place = bits - skipped; place < 64 && ++element < count; place += bits)
      word |= in[element] << place;
    out[i] = word;
  }
};

struct UnpackWords {
  Algebra algebra;
  const Word* in;
  int bits;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const Word word = read_field(in, i * bits, bits);
    out[i] = algebra.field ? mersenne::reduce(word) : word;
  }
};

/// An element of the field from each two uniform words.
struct IntoField {
  const Word* in;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const { out[i] = mersenne::reduce(in[2 * i], in[2 * i + 1]); }
};

}  // namespace tercet::exact
