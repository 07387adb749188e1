#pragma once

// What is public about a sharing: its limits, who holds which summand, and the weights of interpolation.

#include "sharing/residue_kernels.h"
#include "tercet/sharing.h"

namespace tercet::sharing {

/// `layout` with its threshold filled in. Throws bad_input if there is no such sharing.
Layout checked(Layout layout);

/// Such as "shamir 2-of-3 over field61". Checked layouts are equal if these are.
std::string describe(const Layout& layout);

/// 0 to parties − 1.
std::vector<int> everyone(const Layout& layout);

/// The summands of an additive or replicated secret. Each set of threshold − 1 parties lacks one of them.
class Summands {
 public:
  explicit Summands(const Layout& layout);

  [[nodiscard]] int count() const;
  [[nodiscard]] bool holds(int party, int summand) const;

  /// In the order of the party's share: upwards from the summand with its own number, and then from 0.
  [[nodiscard]] std::vector<int> held_by(int party) const;

  /// The one of `parties` that accounts for the product of two summands, or for one that is given twice.
  [[nodiscard]] int owner(const std::vector<int>& parties, int first, int second) const;

 private:
  int parties_;
  std::vector<unsigned> lacking_;  // Bit j is party j + 1, and the last is party 0. Empty if additive.
};

/// How many vectors make up one share.
std::size_t vectors_in_share(const Layout& layout);

/// Where a party's Shamir share is taken. The secret is at 0.
inline Word point_of(int party) {
  return party + 1;
}

/// Lagrange's weights for the Shamir shares of distinct `parties`.
class Interpolation {
 public:
  Interpolation(Residues field, std::vector<int> parties);

  [[nodiscard]] std::vector<Word> weights_at(Word point) const;

 private:
  Residues field_;
  std::vector<int> parties_;
  std::vector<Word> scales_;
};

/// At the point of `party`, the polynomial of degree threshold − 1 that is 1 at 0 and vanishes at the parties
/// that lack `summand`.
Word summand_weight(const Layout& layout, const Summands& summands, int summand, int party);

}  // namespace tercet::sharing
