#include "sharing/library/layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "core/error.h"

namespace tercet::sharing {
namespace {

constexpr std::array kSchemeNames = {"additive", "replicated", "shamir"};
constexpr std::array kDomainNames = {"ring32", "ring64", "field31", "field61", "field64"};
constexpr std::array kLargest = {Residues::kRing32, Residues::kRing64, Residues::kField31, Residues::kField61,
                                 Residues::kField64};

constexpr int kMostParties = 1024;
constexpr int kMostReplicatedParties = 10;  // A secret then has up to 252 summands.

template <class Enumeration, class Table>
auto look_up(const Table& table, Enumeration value, const char* what) {
  const auto index = static_cast<std::size_t>(value);
  if (index >= table.size())
    fail(ErrorKind::bad_input, "there is no ", what, " number ", static_cast<int>(value));
  return table[index];
}

/// By Fermat's little theorem.
Word inverse(Residues field, Word element) {
  Word result = 1;
  for (Word exponent = field.largest - 1; exponent > 0; exponent >>= 1) {
    if (bit_at(exponent, 0) == 1) result = field.multiply(result, element);
    element = field.multiply(element, element);
  }
  return result;
}

}  // namespace

std::uint64_t largest(Domain domain) {
  return look_up(kLargest, domain, "domain");
}

Layout checked(Layout layout) {
  const char* scheme = look_up(kSchemeNames, layout.scheme, "scheme");
  if (Residues{largest(layout.domain)}.is_ring() && layout.scheme == Scheme::shamir) {
    fail(ErrorKind::bad_input, "shamir sharing over ", look_up(kDomainNames, layout.domain, "domain"),
         " is not offered: interpolation divides by even numbers, which have no inverse there. Choose a "
         "field, or the scheme replicated.");
  }
  const int most = layout.scheme == Scheme::replicated ? kMostReplicatedParties : kMostParties;
  if (layout.parties < 2 || layout.parties > most)
    fail(ErrorKind::bad_input, scheme, " sharing takes 2 to ", most, " parties, not ", layout.parties);
  const bool additive = layout.scheme == Scheme::additive;
  if (layout.threshold == 0)
    layout.threshold = additive ? layout.parties : std::max(2, (layout.parties + 1) / 2);
  if (additive && layout.threshold != layout.parties) {
    fail(ErrorKind::bad_input, "additive sharing needs all ", layout.parties, " shares, not ",
         layout.threshold, ". For another threshold, choose replicated or shamir.");
  }
  if (layout.threshold < 2 || layout.threshold > layout.parties) {
    fail(ErrorKind::bad_input, "the threshold is the number of shares that give the secret, from 2 to ",
         layout.parties, ", not ", layout.threshold);
  }
  return layout;
}

std::string describe(const Layout& layout) {
  return concat(look_up(kSchemeNames, layout.scheme, "scheme"), " ", layout.threshold, "-of-", layout.parties,
                " over ", look_up(kDomainNames, layout.domain, "domain"));
}

std::vector<int> everyone(const Layout& layout) {
  std::vector<int> parties(layout.parties);
  std::iota(parties.begin(), parties.end(), 0);
  return parties;
}

Summands::Summands(const Layout& layout) : parties_(layout.parties) {
  if (layout.scheme != Scheme::replicated) return;
  for (unsigned set = 0; set < 1U << parties_; ++set) {
    if (std::popcount(set) == layout.threshold - 1) lacking_.push_back(set);
  }
}

int Summands::count() const {
  return lacking_.empty() ? parties_ : static_cast<int>(lacking_.size());
}

bool Summands::holds(int party, int summand) const {
  return lacking_.empty() ? party == summand
                          : bit_at(lacking_[summand], (party + parties_ - 1) % parties_) == 0;
}

std::vector<int> Summands::held_by(int party) const {
  std::vector<int> held;
  for (int i = party; i < party + count(); ++i) {
    if (holds(party, i % count())) held.push_back(i % count());
  }
  return held;
}

int Summands::owner(const std::vector<int>& parties, int first, int second) const {
  // The search starts at a place that spreads the work, and gives summand i of three to party i.
  for (std::size_t i = first; i < first + parties.size(); ++i) {
    const int party = parties[i % parties.size()];
    if (holds(party, first) && holds(party, second)) return party;
  }
  fail(ErrorKind::internal, "nobody holds summands ", first, " and ", second);
}

std::size_t vectors_in_share(const Layout& layout) {
  return layout.scheme == Scheme::replicated ? Summands(layout).held_by(0).size() : 1;
}

Interpolation::Interpolation(Residues field, std::vector<int> parties)
    : field_(field), parties_(std::move(parties)) {
  for (const int party : parties_) {
    Word product = 1;
    for (const int other : parties_) {
      if (other != party) product = field.multiply(product, field.subtract(point_of(party), point_of(other)));
    }
    scales_.push_back(inverse(field, product));
  }
}

std::vector<Word> Interpolation::weights_at(Word point) const {
  std::vector<Word> weights = scales_;
  // Each takes the distances from `point` to the parties before it, and then to those after it.
  for (const bool forwards : {true, false}) {
    Word product = 1;
    for (std::size_t step = 0; step < weights.size(); ++step) {
      const std::size_t i = forwards ? step : weights.size() - 1 - step;
      weights[i] = field_.multiply(weights[i], product);
      product = field_.multiply(product, field_.subtract(point, point_of(parties_[i])));
    }
  }
  return weights;
}

Word summand_weight(const Layout& layout, const Summands& summands, int summand, int party) {
  const Residues field = {largest(layout.domain)};
  Word here = 1;
  Word at_zero = 1;
  for (int other = 0; other < layout.parties; ++other) {
    if (summands.holds(other, summand)) continue;
    here = field.multiply(here, field.subtract(point_of(other), point_of(party)));
    at_zero = field.multiply(at_zero, point_of(other));
  }
  return field.multiply(here, inverse(field, at_zero));
}

}  // namespace tercet::sharing
