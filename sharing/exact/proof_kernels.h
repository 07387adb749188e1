#pragma once

// The local steps of aby3's proof that many products are right. docs/protocols.md has the proof.

#include "sharing/exact/number_kernels.h"
#include "sharing/exact/proof_domains.h"

namespace tercet::exact {

/// Each claim goes into one of kBuckets, in each of kSortings. A claim's coin has four bits for each.
inline constexpr std::size_t kBuckets = 16;
inline constexpr std::size_t kSortings = 14;

/// How many things one call adds up.
inline constexpr std::size_t kTermsPerCall = 32;
inline constexpr std::size_t kClaimsPerCall = 1024;
inline constexpr std::size_t kRowsPerCall = 64;

TERCET_INLINE std::size_t stretch_end(std::size_t first, std::size_t length, std::size_t count) {
  return first + length < count ? first + length : count;
}

/// Claims that each word of z is a sum of products of words of x and y. z is [gates, layout.sums]. With one
/// gate, which has all the terms, there are no tables.
struct ClaimReader {
  Source x;
  Source y;
  Source z;
  DotLayout layout;
  const Word* term_starts = nullptr;
  const Word* gate_of_term = nullptr;
  int shift = 0;  ///< Brings a claim in a narrower ring to the top of the word.
};

// These are aligned so that a GPU moves 16 bytes of them at a time.

/// Two elements, each added up apart from the other.
template <class Domain>
struct alignas(16) Tally {
  static constexpr std::size_t kElements = 2;

  typename Domain::Element term;     ///< This party's, of a claim's lifted products.
  typename Domain::Element claimed;  ///< From Domain::pack_claimed().
};

/// This party's components of the two factors of one product.
template <class Domain>
struct alignas(16) Factors {
  typename Domain::Element x[2];
  typename Domain::Element y[2];

  [[nodiscard]] TERCET_INLINE Factors whole() const { return *this; }
};

/// The same before the first fold, when y is only lifted. Most of its bits are then zeros, which take no
/// memory, and which the compiler leaves out of the products.
template <class Domain>
struct alignas(16) FirstFactors {
  typename Domain::Element x[2];
  Word y[2];

  [[nodiscard]] TERCET_INLINE Factors<Domain> whole() const {
    const FirstFactors all = *this;  // In aligned loads.
    return {{all.x[0], all.x[1]}, {Domain::right_of_limb(all.y[0]), Domain::right_of_limb(all.y[1])}};
  }
};

/// Adds this party's term of a.x · b.y.
template <class Domain>
TERCET_INLINE void add_term(const Domain& domain, typename Domain::Sum& sum, const Factors<Domain>& a,
                            const Factors<Domain>& b) {
  domain.add_product(sum, Domain::add(a.x[0], a.x[1]), b.y[0]);
  domain.add_product(sum, a.x[0], b.y[1]);
}

/// The result is [gates, layout.sums]. Without tables it has a row for each kTermsPerCall terms, and the
/// tallies are the sums of its columns.
template <class Domain>
struct TallyClaims {
  ClaimReader claims;
  Tally<Domain>* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t row = static_cast<std::uint32_t>(i) / static_cast<std::uint32_t>(claims.layout.sums);
    const bool tables = claims.term_starts != nullptr;
    std::size_t term = tables ? claims.term_starts[row] : row * kTermsPerCall;
    const std::size_t end =
        tables ? claims.term_starts[row + 1] : stretch_end(term, kTermsPerCall, claims.layout.terms);
    typename Domain::Element sums[Domain::kPieces];
    for (; term < end; ++term) {
      const std::size_t at = claims.layout(term, i - row * claims.layout.sums);
      for (int piece = 0; piece < Domain::kPieces; ++piece) {
        const auto product = [&](int left, int right) {
          return Domain::lifted_product(Domain::left(claims.x[left][at] << claims.shift, piece),
                                        Domain::right(claims.y[right][at], piece));
        };
        sums[piece] =
            Domain::add(Domain::add(sums[piece], product(0, 0)), Domain::add(product(0, 1), product(1, 0)));
      }
    }
    Word z[2] = {};
    for (int part = 0; part < 2 && (tables || row == 0); ++part) z[part] = claims.z[part][i] << claims.shift;
    for (int piece = 0; piece < Domain::kPieces; ++piece)
      out[i * Domain::kPieces + piece] = {sums[piece], Domain::pack_claimed(z[0], z[1], piece)};
  }
};

/// One sorting of one element of a stretch of tallies. The result is [stretches, elements, kSortings,
/// kBuckets].
template <class Domain>
struct SortTallies {
  using Element = typename Domain::Element;
  static constexpr std::size_t kCallsPerStretch = Tally<Domain>::kElements * kSortings;

  const Element* tallies;
  const Word* coins;
  std::size_t count;
  Element* out;

  TERCET_INLINE void operator()(std::size_t i) const {
#ifdef __CUDA_ARCH__
    // A thread's own array would be in local memory, which is a hundred times slower when each thread of a
    // warp picks another entry. No thread touches another's buckets.
    constexpr std::size_t kStride = 128;
    __shared__ Word of_block[kBuckets * kStride * sizeof(Element) / sizeof(Word)];
    if (blockDim.x > kStride) __trap();
    Element* buckets = reinterpret_cast<Element*>(of_block) + threadIdx.x;
#else
    constexpr std::size_t kStride = 1;
    Element buckets[kBuckets];
#endif
    for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) buckets[bucket * kStride] = {};
    const std::size_t first = i / kCallsPerStretch * kClaimsPerCall;
    const std::size_t end = stretch_end(first, kClaimsPerCall, count);
    const Element* elements = tallies + i % kCallsPerStretch / kSortings;
    const int place = static_cast<int>(4 * (i % kSortings));
#ifdef __CUDA_ARCH__
#pragma unroll 8
#endif
    for (std::size_t j = first; j < end; ++j) {
      Element& bucket = buckets[(coins[j] >> place) % kBuckets * kStride];
      bucket = Domain::add(bucket, elements[j * Tally<Domain>::kElements]);
    }
    for (std::size_t bucket = 0; bucket < kBuckets; ++bucket)
      out[i * kBuckets + bucket] = buckets[bucket * kStride];
  }
};

/// Adds up each kRowsPerCall rows.
template <class Domain>
struct AddRows {
  const typename Domain::Element* in;
  std::size_t rows;
  std::size_t width;
  typename Domain::Element* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t first = i / width * kRowsPerCall;
    const std::size_t end = stretch_end(first, kRowsPerCall, rows);
    typename Domain::Element sum;
    for (std::size_t row = first; row < end; ++row) sum = Domain::add(sum, in[row * width + i % width]);
    out[i] = sum;
  }
};

/// A term under a share of zero.
template <class Domain>
struct HideElements {
  const typename Domain::Element* terms;
  const typename Domain::Element* previous_pad;
  const typename Domain::Element* next_pad;
  typename Domain::Element* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    out[i] = Domain::subtract(Domain::add(terms[i], previous_pad[i]), next_pad[i]);
  }
};

/// Lifts the factors of each product, and multiplies x by the sum of the weights of its claim's buckets.
/// `weights` has that sum for each value of each byte of a coin.
template <class Domain>
struct WeighFactors {
  Domain domain;
  ClaimReader claims;
  const Word* coins;
  const typename Domain::Element* weights;
  bool by_piece;  ///< A call does one piece of a word, as suits a GPU, and otherwise all of them.
  FirstFactors<Domain>* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t product = by_piece ? i / Domain::kPieces : i;
    const std::size_t term =
        static_cast<std::uint32_t>(product) / static_cast<std::uint32_t>(claims.layout.sums);
    const std::size_t lane = product - term * claims.layout.sums;
    const std::size_t gate = claims.gate_of_term == nullptr ? 0 : claims.gate_of_term[term];
    const std::size_t at = claims.layout(term, lane);
    const int first = by_piece ? static_cast<int>(i % Domain::kPieces) : 0;
    for (int piece = first; piece < (by_piece ? first + 1 : Domain::kPieces); ++piece) {
      const Word coin = coins[(gate * claims.layout.sums + lane) * Domain::kPieces + piece];
      typename Domain::Element weight;
      for (std::size_t byte = 0; byte < kSortings / 2; ++byte)
        weight = Domain::add(weight, weights[256 * byte + ((coin >> (8 * byte)) & 0xFF)]);
      FirstFactors<Domain> factors;
      for (int part = 0; part < 2; ++part) {
        typename Domain::Sum weighed;
        domain.add_product(weighed, weight, Domain::left(claims.x[part][at] << claims.shift, piece));
        factors.x[part] = Domain::finish(weighed);
        factors.y[part] = Domain::right(claims.y[part][at], piece).limbs[0];
      }
      out[product * Domain::kPieces + piece] = factors;
    }
  }
};

/// Reads factors as rows of `width`, and takes the product of column a of x with column b of y over
/// kRowsPerCall rows. The result is [stretches, a, b].
template <class Domain, template <class> class Stored>
struct CrossColumns {
  Domain domain;
  const Stored<Domain>* factors;
  std::size_t count;
  std::uint32_t width;
  typename Domain::Element* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const auto index = static_cast<std::uint32_t>(i);
    const std::size_t a = index / width % width;
    const std::size_t b = index % width;
    std::size_t row = std::size_t{index / (width * width)} * kRowsPerCall * width;
    const std::size_t end = stretch_end(row, kRowsPerCall * width, count - (a > b ? a : b));
    typename Domain::Sum sum;
    for (; row < end; row += width) add_term(domain, sum, factors[row + a].whole(), factors[row + b].whole());
    out[i] = Domain::finish(sum);
  }
};

/// Folds each row into one pair of factors. `coefficients` has `width` for x, and then `width` for y.
template <class Domain, template <class> class Stored>
struct FoldColumns {
  Domain domain;
  const Stored<Domain>* factors;
  std::size_t count;
  std::size_t width;
  const typename Domain::Element* coefficients;
  Factors<Domain>* out;

  TERCET_INLINE void operator()(std::size_t row) const {
    typename Domain::Sum x[2];
    typename Domain::Sum y[2];
    for (std::size_t a = 0; a < width && row * width + a < count; ++a) {
      const Factors<Domain> each = factors[row * width + a].whole();
      domain.add_product(x[0], coefficients[a], each.x[0]);
      domain.add_product(x[1], coefficients[a], each.x[1]);
      domain.add_product(y[0], coefficients[width + a], each.y[0]);
      domain.add_product(y[1], coefficients[width + a], each.y[1]);
    }
    out[row] = {{Domain::finish(x[0]), Domain::finish(x[1])}, {Domain::finish(y[0]), Domain::finish(y[1])}};
  }
};

}  // namespace tercet::exact
