#pragma once

// Several words, or wide numbers, that a CPU computes on at once. They behave as sharing/numbers.h's do, and
// take the instructions of the function that they are inlined into. Nothing here compares vectors, which GCC
// would do a word at a time.

#include <bit>

#include "core/instruction_set.h"
#include "sharing/local_kernels.h"
#include "sharing/numbers.h"

namespace tercet {

/// Clang takes a reference to a vector to be aligned in full. GCC does not, and remarks on every function
/// that is passed a vector which is.
#ifdef __clang__
#define TERCET_VECTOR(bytes) __attribute__((vector_size(bytes)))
#else
#define TERCET_VECTOR(bytes) __attribute__((vector_size(bytes), aligned(sizeof(Word))))
#endif

/// Where a function is not marked with a vector's instructions, GCC builds that vector a word at a time.
template <int Length>
struct RawWords;

template <>
struct RawWords<4> {
  typedef Word Type TERCET_VECTOR(32);
  typedef Word InMemory __attribute__((vector_size(32), aligned(sizeof(Word))));
  TERCET_AVX2 static void repeat(Type& out, Word word) { out = Type{} + word; }
  TERCET_AVX2 static void gather(Type& out, const Word* words, const Type& at) {
    out = Type{words[at[0]], words[at[1]], words[at[2]], words[at[3]]};
  }
};

template <>
struct RawWords<8> {
  typedef Word Type TERCET_VECTOR(64);
  typedef Word InMemory __attribute__((vector_size(64), aligned(sizeof(Word))));
  TERCET_AVX512 static void repeat(Type& out, Word word) { out = Type{} + word; }
  TERCET_AVX512 static void gather(Type& out, const Word* words, const Type& at) {
    out = Type{words[at[0]], words[at[1]], words[at[2]], words[at[3]],
               words[at[4]], words[at[5]], words[at[6]], words[at[7]]};
  }
};

template <int Length>
struct WideVector;

template <int Length>
struct WordVector {
  using Raw = typename RawWords<Length>::Type;
  using InMemory = typename RawWords<Length>::InMemory;
  using V = const WordVector&;

  Raw raw;

  TERCET_INLINE WordVector(Word each = 0) { RawWords<Length>::repeat(raw, each); }
  TERCET_INLINE explicit WordVector(const Raw& words) : raw(words) {}

  /// `first` and the indices after it.
  TERCET_INLINE static WordVector counting(std::size_t first) {
    static constexpr Word kSteps[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return load(kSteps, 0) + first;
  }

  TERCET_INLINE static WordVector load(const Word* words, std::size_t i) {
    const Raw loaded = *reinterpret_cast<const InMemory*>(words + i);
    return WordVector(loaded);
  }
  TERCET_INLINE static WordVector load(const Word* words, V indices) {
    WordVector found;
    RawWords<Length>::gather(found.raw, words, indices.raw);
    return found;
  }
  TERCET_INLINE static WordVector load(const TermReader& terms, std::size_t i) {
    return terms.term_of(load(terms.words, i));
  }
  template <class Index>
  TERCET_INLINE static WideVector<Length> load(const WideWords& numbers, const Index& i) {
    return {load(numbers.words + numbers.stride, i), load(numbers.words, i)};
  }
  TERCET_INLINE friend void store_at(Word* out, std::size_t i, V value) {
    *reinterpret_cast<InMemory*>(out + i) = value.raw;
  }

  TERCET_INLINE friend WordVector operator+(V a, V b) { return WordVector(a.raw + b.raw); }
  TERCET_INLINE friend WordVector operator-(V a, V b) { return WordVector(a.raw - b.raw); }
  TERCET_INLINE friend WordVector operator*(V a, V b) { return WordVector(a.raw * b.raw); }
  TERCET_INLINE friend WordVector operator&(V a, V b) { return WordVector(a.raw & b.raw); }
  TERCET_INLINE friend WordVector operator|(V a, V b) { return WordVector(a.raw | b.raw); }
  TERCET_INLINE friend WordVector operator^(V a, V b) { return WordVector(a.raw ^ b.raw); }
  TERCET_INLINE friend WordVector operator<<(V a, V by) { return WordVector(a.raw << by.raw); }
  TERCET_INLINE friend WordVector operator>>(V a, V by) { return WordVector(a.raw >> by.raw); }
  TERCET_INLINE friend WordVector operator<<(V a, int by) { return WordVector(a.raw << by); }
  TERCET_INLINE friend WordVector operator>>(V a, int by) { return WordVector(a.raw >> by); }
  TERCET_INLINE WordVector operator-() const { return WordVector(-raw); }
  TERCET_INLINE WordVector operator~() const { return WordVector(~raw); }
  TERCET_INLINE void operator+=(V other) { raw += other.raw; }
  TERCET_INLINE void operator|=(V other) { raw |= other.raw; }
  TERCET_INLINE void operator^=(V other) { raw ^= other.raw; }
  TERCET_INLINE void operator>>=(int by) { raw >>= by; }

  /// For indices, which are below 2^31.
  TERCET_INLINE friend WordVector operator/(V index, std::uint32_t divisor) {
    const int shift = 31 + std::bit_width(divisor - 1);
    return index * ((Word{1} << shift) / divisor + 1) >> shift;
  }
  TERCET_INLINE friend WordVector operator%(V index, std::uint32_t divisor) {
    return index - index / divisor * divisor;
  }
  TERCET_INLINE friend WordVector if_less(V a, V b, V then, V otherwise) {
    return blend(-((a - b) >> 63), then, otherwise);
  }

  TERCET_INLINE friend WordVector blend(V mask, V set, V clear) { return clear ^ ((set ^ clear) & mask); }
  TERCET_INLINE friend WordVector low_word(V a) { return a; }
  TERCET_INLINE friend WordVector as_place(V a) { return a; }
  TERCET_INLINE friend WordVector low_bits(V a, int bits) { return a & ones(bits); }
  TERCET_INLINE friend WordVector low_bits(V a, V place) { return a & ~(~WordVector() << place); }
  TERCET_INLINE friend WordVector bit_at(V a, int place) { return (a >> place) & 1; }
  TERCET_INLINE friend WordVector bit_at(V a, V place) { return (a >> place) & 1; }
  TERCET_INLINE friend WordVector one_if_equal(V a, V b) { return ~((a - b) | (b - a)) >> 63; }
  TERCET_INLINE friend WideVector<Length> join_words(V high, V low) { return {high, low}; }

  /// The product adds up the parities of the sixteen groups of four bits.
  TERCET_INLINE friend WordVector parity(V a) {
    constexpr Word kEveryFourth = 0x1111'1111'1111'1111;
    const WordVector pairs = a ^ a >> 1;
    return bit_at(((pairs ^ pairs >> 2) & kEveryFourth) * kEveryFourth, 60);
  }

  TERCET_INLINE friend WordVector one_of_sixteen(const Word* table, V index) {
#ifndef __clang__
    if constexpr (Length == 8)
      return WordVector(__builtin_shuffle(load(table, 0).raw, load(table, 8).raw, index.raw));
#endif
    return load(table, index);
  }
};

template <int Length>
struct WideVector {
  using Words = WordVector<Length>;
  using V = const WideVector&;

  Words high;
  Words low;

  TERCET_INLINE WideVector(Wide each = 0) : high(high_word(each)), low(low_word(each)) {}
  TERCET_INLINE WideVector(const Words& low) : low(low) {}
  TERCET_INLINE WideVector(const Words& high, const Words& low) : high(high), low(low) {}

  TERCET_INLINE friend Words low_word(V a) { return a.low; }
  TERCET_INLINE friend Words high_word(V a) { return a.high; }

  TERCET_INLINE friend WideVector operator+(V a, V b) {
    const Words low = a.low + b.low;
    return {a.high + b.high + (blend(a.low ^ b.low, ~low, a.low) >> 63), low};
  }
  TERCET_INLINE friend WideVector operator-(V a, V b) {
    const Words low = a.low - b.low;
    return {a.high - b.high - (blend(a.low ^ b.low, b.low, low) >> 63), low};
  }
  TERCET_INLINE friend WideVector operator*(V a, V b) {
    const Words a0 = low_bits(a.low, 32);
    const Words b0 = low_bits(b.low, 32);
    const Words lowest = a0 * b0;
    const Words first = (a.low >> 32) * b0 + (lowest >> 32);
    const Words second = a0 * (b.low >> 32) + low_bits(first, 32);
    return {(a.low >> 32) * (b.low >> 32) + (first >> 32) + (second >> 32) + a.high * b.low + a.low * b.high,
            second << 32 | low_bits(lowest, 32)};
  }
  TERCET_INLINE friend WideVector operator&(V a, V b) { return {a.high & b.high, a.low & b.low}; }
  TERCET_INLINE friend WideVector operator|(V a, V b) { return {a.high | b.high, a.low | b.low}; }
  TERCET_INLINE WideVector operator-() const { return WideVector() - *this; }

  /// By an int, or by a vector of places.
  template <class Place>
  TERCET_INLINE WideVector operator<<(const Place& by) const {
    const Words far = -Words(by >> 6);
    const Words moved = low << (by & 63);
    return {blend(far, moved, high << (by & 63) | low >> 1 >> (~by & 63)), moved & ~far};
  }
  template <class Place>
  TERCET_INLINE WideVector operator>>(const Place& by) const {
    const Words far = -Words(by >> 6);
    const Words moved = high >> (by & 63);
    return {moved & ~far, blend(far, moved, low >> (by & 63) | high << 1 << (~by & 63))};
  }
};

}  // namespace tercet
