#pragma once

// The local steps of aby3's proof that many products are right. docs/protocols.md has the proof.

#include "sharing/exact/number_kernels.h"
#include "sharing/exact/proof_domains.h"

namespace tercet::exact {

/// Each claim goes into one of kBuckets, in each of kSortings. A claim's coin has four bits for each.
inline constexpr std::size_t kBuckets = 16;
inline constexpr std::size_t kSortings = 14;

/// How many things one call adds up.
inline constexpr std::size_t kClaimsPerCall = 512;
inline constexpr std::size_t kRowsPerCall = 64;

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

/// This party's term of a claim's lifted products, and its components of what was claimed.
template <class Domain>
struct Tally {
  typename Domain::Element term;
  Word claimed[2] = {};

  TERCET_INLINE void add(const Tally& other) {
    term = Domain::add(term, other.term);
    for (int part = 0; part < 2; ++part)
      claimed[part] = Domain::add_claimed(claimed[part], other.claimed[part]);
  }
};

/// This party's components of the two factors of one product.
template <class Domain>
struct Factors {
  typename Domain::Element x[2];
  typename Domain::Element y[2];
};

/// Adds this party's term of a.x · b.y.
template <class Domain>
TERCET_INLINE void add_term(const Domain& domain, typename Domain::Sum& sum, const Factors<Domain>& a,
                            const Factors<Domain>& b) {
  domain.add_product(sum, a.x[0], Domain::add(b.y[0], b.y[1]));
  domain.add_product(sum, a.x[1], b.y[0]);
}

template <class Domain>
struct TallyClaims {
  ClaimReader claims;
  Tally<Domain>* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t gate = static_cast<std::uint32_t>(i) / static_cast<std::uint32_t>(claims.layout.sums);
    const bool tables = claims.term_starts != nullptr;
    const std::size_t end = tables ? claims.term_starts[gate + 1] : claims.layout.terms;
    typename Domain::Element sums[Domain::kPieces];
    for (std::size_t term = tables ? claims.term_starts[gate] : 0; term < end; ++term) {
      const std::size_t at = claims.layout(term, i - gate * claims.layout.sums);
      for (int piece = 0; piece < Domain::kPieces; ++piece) {
        const auto product = [&](int left, int right) {
          return Domain::lifted_product(Domain::left(claims.x[left][at] << claims.shift, piece),
                                        Domain::right(claims.y[right][at], piece));
        };
        sums[piece] =
            Domain::add(Domain::add(sums[piece], product(0, 0)), Domain::add(product(0, 1), product(1, 0)));
      }
    }
    for (int piece = 0; piece < Domain::kPieces; ++piece) {
      out[i * Domain::kPieces + piece] = {sums[piece],
                                          {Domain::claimed(claims.z[0][i] << claims.shift, piece),
                                           Domain::claimed(claims.z[1][i] << claims.shift, piece)}};
    }
  }
};

/// One sorting of a stretch of tallies. The result is [stretches, kSortings, kBuckets].
template <class Domain>
struct SortTallies {
  const Tally<Domain>* tallies;
  const Word* coins;
  std::size_t count;
  Tally<Domain>* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t first = i / kSortings * kClaimsPerCall;
    const std::size_t end = first + kClaimsPerCall < count ? first + kClaimsPerCall : count;
    const int place = static_cast<int>(4 * (i % kSortings));
    Tally<Domain> buckets[kBuckets];
    for (std::size_t j = first; j < end; ++j) buckets[(coins[j] >> place) % kBuckets].add(tallies[j]);
    for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) out[i * kBuckets + bucket] = buckets[bucket];
  }
};

/// Adds up each kRowsPerCall rows of tallies.
template <class Domain>
struct AddTallies {
  const Tally<Domain>* in;
  std::size_t rows;
  std::size_t width;
  Tally<Domain>* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t first = i / width * kRowsPerCall;
    Tally<Domain> sum;
    for (std::size_t row = first; row < first + kRowsPerCall && row < rows; ++row)
      sum.add(in[row * width + i % width]);
    out[i] = sum;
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
  Factors<Domain>* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t term = static_cast<std::uint32_t>(i) / static_cast<std::uint32_t>(claims.layout.sums);
    const std::size_t lane = i - term * claims.layout.sums;
    const std::size_t gate = claims.gate_of_term == nullptr ? 0 : claims.gate_of_term[term];
    const std::size_t at = claims.layout(term, lane);
    for (int piece = 0; piece < Domain::kPieces; ++piece) {
      const Word coin = coins[(gate * claims.layout.sums + lane) * Domain::kPieces + piece];
      typename Domain::Element weight;
      for (std::size_t byte = 0; byte < kSortings / 2; ++byte)
        weight = Domain::add(weight, weights[256 * byte + ((coin >> (8 * byte)) & 0xFF)]);
      Factors<Domain> factors;
      for (int part = 0; part < 2; ++part) {
        typename Domain::Sum product;
        domain.add_product(product, weight, Domain::left(claims.x[part][at] << claims.shift, piece));
        factors.x[part] = Domain::finish(product);
        factors.y[part] = Domain::right(claims.y[part][at], piece);
      }
      out[i * Domain::kPieces + piece] = factors;
    }
  }
};

/// Reads factors as rows of `width`, and takes the product of column a of x with column b of y over
/// kRowsPerCall rows. The result is [stretches, a, b].
template <class Domain>
struct CrossColumns {
  Domain domain;
  const Factors<Domain>* factors;
  std::size_t count;
  std::uint32_t width;
  Tally<Domain>* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const auto index = static_cast<std::uint32_t>(i);
    const std::size_t a = index / width % width;
    const std::size_t b = index % width;
    std::size_t row = std::size_t{index / (width * width)} * kRowsPerCall * width;
    typename Domain::Sum sum;
    for (std::size_t j = 0; j < kRowsPerCall && row + a < count && row + b < count; ++j, row += width)
      add_term(domain, sum, factors[row + a], factors[row + b]);
    out[i] = {Domain::finish(sum)};
  }
};

/// Folds each row into one pair of factors. `coefficients` has `width` for x, and then `width` for y.
template <class Domain>
struct FoldColumns {
  Domain domain;
  const Factors<Domain>* factors;
  std::size_t count;
  std::size_t width;
  const typename Domain::Element* coefficients;
  Factors<Domain>* out;

  TERCET_INLINE void operator()(std::size_t row) const {
    for (int part = 0; part < 2; ++part) {
      typename Domain::Sum x;
      typename Domain::Sum y;
      for (std::size_t a = 0; a < width && row * width + a < count; ++a) {
        domain.add_product(x, coefficients[a], factors[row * width + a].x[part]);
        domain.add_product(y, coefficients[width + a], factors[row * width + a].y[part]);
      }
      out[row].x[part] = Domain::finish(x);
      out[row].y[part] = Domain::finish(y);
    }
  }
};

}  // namespace tercet::exact
