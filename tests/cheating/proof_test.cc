// A party that follows the proof about its wrong term, and what the proof then opens.

#include <gmock/gmock.h>

#include "sharing/exact/proof_kernels.h"
#include "tests/cheating/plays.h"

namespace tercet::test::cheating {
namespace {

using exact::BitDomain;
using exact::IntegerDomain;
using testing::HasSubstr;

constexpr std::size_t kBucketCount = exact::kSortings * exact::kBuckets;
constexpr Wide kZero;

Wide combine(const ProofKinds& proof, const Wide& a, const Wide& b, int sign) {
  if (!proof.carries) return {{a.limbs[0] ^ b.limbs[0]}};
  return sign > 0 ? IntegerDomain::add(a, b) : IntegerDomain::subtract(a, b);
}

Wide multiply(const ProofKinds& proof, const Wide& a, const Wide& b) {
  if (proof.carries) {
    Wide product;
    IntegerDomain::add_product(product, a, b);
    return product;
  }
  BitDomain::Sum product;
  BitDomain{}.add_product(product, {{a.limbs[0]}}, {{b.limbs[0]}});
  return {{BitDomain::finish(product).limbs[0]}};
}

Wide project(const ProofKinds& proof, const Wide& value) {
  return {{proof.carries ? value.limbs[0] : BitDomain::project({{value.limbs[0]}})}};
}

bool all_zero(const std::vector<Wide>& values) {
  return std::ranges::count(values, kZero) == std::ssize(values);
}

/// What a session's one proof of a kind has opened, from the honest parties' messages.
struct Opened {
  Opened(const Trial& trial, const ProofKinds& proof, int cheater) {
    // A party sends its second component to the previous party, and then its first to the next.
    const std::vector<Item> next = trial.parties.at(next_party(cheater)).all(proof.opening);
    const std::vector<Item> previous = trial.parties.at(previous_party(cheater)).all(proof.opening);
    EXPECT_EQ(next.at(0).bytes, previous.at(1).bytes) << "the honest parties' copies differ";
    std::vector<Wide> all(next[0].form.count);
    for (const Item& component : {next.at(1), next.at(0), previous.at(0)}) {
      const std::vector<Wide> values = component.values();
      for (std::size_t i = 0; i < all.size(); ++i) all[i] = combine(proof, all[i], values[i], 1);
      for (const Wide& bucket : std::span(values).last(kBucketCount))
        EXPECT_EQ(bucket, project(proof, bucket)) << "more of a bucket was opened than its projection";
    }
    factors = {all[0], all[1]};
    excess = combine(proof, all[2], multiply(proof, all[0], all[1]), -1);
    folds.assign(all.begin() + 3, all.end() - kBucketCount);
    for (const Wide& bucket : std::span(all).last(kBucketCount)) buckets.push_back(project(proof, bucket));
  }

  std::vector<Wide> factors;  ///< x and y.

  // All zero if nobody has cheated.
  Wide excess;  ///< z − xy.
  std::vector<Wide> folds;
  std::vector<Wide> buckets;
};

/// A play with one proof that covers a kind of term.
struct Target {
  const char* name;
  void (*play)(Seat&);
  Kind kind;
  const ProofKinds* proof;
};

void PrintTo(const Target& target, std::ostream* stream) {  // NOLINT(readability-identifier-naming): gtest's.
  *stream << target.name;
}

class FaultyProver : public testing::TestWithParam<Target> {
 protected:
  Alteration error(int cheater, const Pattern& pattern, Manner manner = Manner::kept) {
    const Item term = honest.parties.at(cheater).all(target.kind).at(0);
    return {cheater, target.kind, 0, manner, pattern.at(term.form, 0)};
  }

  static void expect_refusal(const Trial& trial, int cheater, const std::string& reason) {
    for (const int party : {previous_party(cheater), next_party(cheater)}) {
      const Conduct& conduct = trial.parties.at(party);
      EXPECT_EQ(conduct.failure, ErrorKind::cheating);
      EXPECT_THAT(conduct.message, HasSubstr(reason));
      EXPECT_TRUE(conduct.released.empty());
    }
  }

  /// Expects the proof to fail, though all copies agree.
  Opened refuted(const Fault& fault, const Setting& setting = {}) {
    const Trial trial = stage.run(target.play, setting, fault);
    expect_refusal(trial, fault[0].party, "the proof of the parties' products failed");
    return {trial, proof, fault[0].party};
  }

  const Target& target = GetParam();
  const ProofKinds& proof = *target.proof;
  Stage stage;
  const Trial honest = stage.run(target.play);
};

INSTANTIATE_TEST_SUITE_P(
    Each, FaultyProver,
    testing::Values(Target{"product", multiply_elements, Kind::product, &kIntegerProof},
                    Target{"matrix", multiply_by_weights, Kind::matrix_product, &kIntegerProof},
                    Target{"composition", and_then_compose, Kind::bit_products, &kIntegerProof},
                    Target{"gates", and_then_compose, Kind::gates, &kBitProof}));

// The cheater can work out each zero's value before it sends the message that decides it. Here it is told, by
// a rehearsal under the same keys. Each message that it adjusts only moves the error to the next check.
TEST_P(FaultyProver, AnErrorThatIsCoveredUpReachesTheLastCheck) {
  for (int cheater = 0; cheater < kParties; ++cheater) {
    for (const Pattern& pattern : std::span(patterns()).first(3)) {
      SCOPED_TRACE(concat("party ", cheater, ", ", pattern.name));
      Fault fault = {error(cheater, pattern)};
      Opened opened = refuted(fault);
      EXPECT_FALSE(all_zero(opened.buckets));
      EXPECT_TRUE(all_zero(opened.folds) && opened.excess == kZero);

      fault.push_back({cheater, proof.buckets, 0, Manner::kept, adding(opened.buckets, -1)});
      for (std::size_t fold = 0; fold < opened.folds.size(); ++fold) {
        opened = refuted(fault);
        const Wide gap = std::exchange(opened.folds.at(fold), kZero);
        EXPECT_NE(gap, kZero);
        EXPECT_TRUE(all_zero(opened.buckets) && all_zero(opened.folds) && opened.excess == kZero);
        fault.push_back({cheater, proof.fold, fold, Manner::kept, adding({gap})});
      }
      opened = refuted(fault);
      EXPECT_NE(opened.excess, kZero);
      EXPECT_TRUE(all_zero(opened.buckets) && all_zero(opened.folds));

      // The excess depends on the last coin. One who could foresee that would win, but only in that session.
      fault.push_back({cheater, proof.mask, 0, Manner::kept, adding({opened.excess}, -1)});
      const Trial foreseen = stage.run(target.play, {}, fault);
      EXPECT_EQ(foreseen.accepted.size(), 1);
      EXPECT_NE(foreseen.accepted, honest.accepted);
      refuted(fault, {.keys = 1});
    }
  }
}

TEST_P(FaultyProver, AnOpeningThatIsMadeToLookRightIsContradicted) {
  for (int cheater = 0; cheater < kParties; ++cheater) {
    Fault fault = {error(cheater, patterns()[0])};
    const Opened opened = refuted(fault);
    std::vector<Wide> gaps(3 + opened.folds.size());
    gaps.insert(gaps.end(), opened.buckets.begin(), opened.buckets.end());
    for (const std::size_t side : {0, 1})
      fault.push_back({cheater, proof.opening, side, Manner::in_flight, adding(gaps, -1)});
    expect_refusal(stage.run(target.play, {}, fault), cheater, "different accounts of a share in a proof");
  }
}

TEST_P(FaultyProver, APartyWhoseCopyDiffersFromItsPeersOpensNothing) {
  for (int cheater = 0; cheater < kParties; ++cheater) {
    const Trial trial = stage.run(target.play, {}, {error(cheater, patterns()[0], Manner::in_flight)});
    const Conduct& receiver = trial.parties.at(previous_party(cheater));
    EXPECT_EQ(receiver.failure, ErrorKind::cheating);
    EXPECT_TRUE(receiver.all(proof.opening).empty());
  }
}

TEST_P(FaultyProver, WhatShouldBeZeroIsTheSameForAnySecrets) {
  EXPECT_NE(stage.run(target.play, {.secrets = 1}).accepted, honest.accepted);
  for (int cheater = 0; cheater < kParties; ++cheater) {
    for (const Pattern& pattern : std::span(patterns()).first(4)) {
      SCOPED_TRACE(concat("party ", cheater, ", ", pattern.name));
      // With errors in the proof too, so that no value is simply zero.
      const Fault fault = {error(cheater, pattern),
                           {cheater, proof.buckets, 0, Manner::kept, adding({{{3}}})},
                           {cheater, proof.fold, 0, Manner::kept, adding({{{5}}, {{7}}})}};
      const Opened first = refuted(fault);
      const Opened second = refuted(fault, {.secrets = 1, .third_component = cheater});
      EXPECT_FALSE(all_zero(first.buckets) || all_zero(first.folds));
      EXPECT_EQ(first.buckets, second.buckets);
      EXPECT_EQ(first.folds, second.folds);
      EXPECT_EQ(first.excess, second.excess);
      EXPECT_NE(first.factors, second.factors);
    }
  }
}

/// Looks for other values of the keystream that the cheater lacks, under which other secrets give it the same
/// view.
class CheatersView : public FaultyProver {
 protected:
  static std::vector<Item> received(const Trial& trial, int from, int cheater) {
    std::vector<Item> items = trial.parties.at(from).items;
    std::erase_if(items, [&](const Item& item) { return item.to != cheater; });
    return items;
  }

  /// The first of `from`'s messages to the cheater that differs, as wanted and as found.
  static std::optional<std::array<Item, 2>> difference(const Trial& wanted, const Trial& found, int from,
                                                       int cheater) {
    const std::vector<Item> left = received(wanted, from, cheater);
    const std::vector<Item> right = received(found, from, cheater);
    EXPECT_EQ(left.size(), right.size());
    const auto [a, b] = std::ranges::mismatch(left, right, {}, &Item::bytes, &Item::bytes);
    if (a == left.end() || b == right.end()) return std::nullopt;
    return std::array{*a, *b};
  }

  /// Changes each pad of that key, at both its holders, until every padded message to the cheater is as
  /// wanted.
  Trial imitate(const Trial& wanted, const Setting& setting, Fault fault, int cheater) {
    for (;;) {
      Trial found = stage.run(target.play, setting, fault);
      const auto pair = difference(wanted, found, next_party(cheater), cheater);
      if (!pair || !(is_term(pair->front().kind) || proof.reshares(pair->front().kind))) return found;
      for (const auto& [item, sign] : {std::pair{pair->front(), 1}, std::pair{pair->back(), -1}}) {
        fault.push_back(
            {next_party(cheater), item.kind, item.index, Manner::kept, adding(item.values(), sign)});
        fault.push_back(
            {previous_party(cheater), item.kind, item.index, Manner::kept, adding(item.values(), -sign)});
      }
    }
  }

  void expect_same_view(int cheater, Fault fault) {
    const Setting other = {.secrets = 1, .third_component = previous_party(cheater)};
    const Trial wanted = stage.run(target.play, {.third_component = other.third_component}, fault);
    const Trial nearly = imitate(wanted, other, fault, cheater);
    const auto pair = difference(wanted, nearly, next_party(cheater), cheater);
    ASSERT_TRUE(pair.has_value());
    EXPECT_EQ(pair.value().front().kind, proof.opening);

    // That leaves x and y, which move one for one with the mask's component from the same key.
    for (const auto& [trial, sign] : {std::pair{&wanted, 1}, std::pair{&nearly, -1}}) {
      std::vector<Wide> missing = trial->parties.at(next_party(cheater)).all(proof.opening).at(0).values();
      missing.resize(2);
      const Change shift = adding(missing, sign);
      fault.push_back({next_party(cheater), proof.mask_factors, 1, Manner::kept, shift});
      fault.push_back({previous_party(cheater), proof.mask_factors, 0, Manner::kept, shift});
    }
    const Trial same = imitate(wanted, other, fault, cheater);
    for (const int party : {previous_party(cheater), next_party(cheater)}) {
      EXPECT_FALSE(difference(wanted, same, party, cheater).has_value());
      EXPECT_EQ(same.parties.at(party).message, wanted.parties.at(party).message);
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Each, CheatersView,
                         testing::Values(Target{"product", multiply_elements, Kind::product, &kIntegerProof},
                                         Target{"matrix", multiply_by_weights, Kind::matrix_product,
                                                &kIntegerProof},
                                         Target{"gates", and_bits, Kind::gates, &kBitProof}));

// Keystream is uniform, so the two sets of secrets are then equally likely, given every byte that the cheater
// receives and whether each peer stops.
TEST_P(CheatersView, FitsOtherSecretsByteForByte) {
  for (int cheater = 0; cheater < kParties; ++cheater) {
    SCOPED_TRACE(concat("party ", cheater));
    expect_same_view(cheater, {error(cheater, patterns()[cheater])});
    expect_same_view(cheater, {error(cheater, patterns()[cheater], Manner::in_flight)});
    expect_same_view(cheater, {{cheater, proof.fold, 0, Manner::in_flight, adding({{{1}}, {{2}}})}});
  }
}

}  // namespace
}  // namespace tercet::test::cheating
