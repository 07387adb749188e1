#pragma once

#include <vector>

#include "protocols/exact/proof.h"

namespace tercet::exact {

/// x is [batch, rows, depth], w is [batch, columns, depth], and their product [batch, rows, columns].
struct ProductShape {
  std::size_t batch = 1;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t depth = 0;
};

/// What makes `replicated` into `aby3`. It remembers every product and gate, to check many at once. The
/// shares that it is given must not change afterwards.
class Verifier {
 public:
  /// One proof covers about this many products, which bounds its memory.
  static constexpr std::size_t kTermsPerProof = std::size_t{1} << 23;

  explicit Verifier(Session& session) : session_(session) {}

  void claim_products(Claims claims);
  void claim_matrix_product(const Parts& x, const Parts& w, const Number& z, const ProductShape& shape);
  void claim_gates(PendingClaims claims) { bits_.push_back(std::move(claims)); }

  /// Whether enough is waiting to fill a proof.
  [[nodiscard]] bool is_full() const;

  /// Throws `cheating` unless all that was claimed holds. Not within Session::together().
  void check();

 private:
  Session& session_;
  std::vector<PendingClaims> integers_;
  std::vector<PendingClaims> bits_;
};

/// How many products stand for one matrix product in a proof.
std::size_t proof_terms(const ProductShape& shape);

}  // namespace tercet::exact
