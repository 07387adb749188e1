// Each primitive against plain integers and against its declared cost, and the arithmetic of aby3's proofs.

#include <gmock/gmock.h>

#include <random>

#include "core/cpu_device.h"
#include "core/instruction_set.h"
#include "protocols/exact/maths/rounding.h"
#include "sharing/exact/proof_domains.h"
#include "tests/protocols/rig/exact_rig.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using exact::BitDomain;
using exact::IntegerDomain;

constexpr std::array<std::size_t, 6> kCounts = {1, 19, 64, 65, 111, 989};

class EachScheme : public testing::TestWithParam<Protocol> {};

INSTANTIATE_TEST_SUITE_P(Exact, EachScheme, testing::ValuesIn(kExactProtocols),
                         testing::PrintToStringParamName());

Cost proofs_cost(std::size_t integer_terms, std::size_t bit_terms) {
  const Cost integers = integer_terms == 0 ? Cost{} : exact::prove_integers_cost(integer_terms);
  const Cost bits = bit_terms == 0 ? Cost{} : exact::prove_bits_cost(bit_terms);
  return {integers.online_bits + bits.online_bits, 0, std::max(integers.rounds, bits.rounds)};
}

TEST_P(EachScheme, EveryPrimitiveEqualsPlainIntegersAndCostsWhatItDeclares) {
  const bool proves = detects_cheating(GetParam());
  for (const std::size_t count : kCounts) {
    for (const ExactCase& each : exact_cases(count)) {
      SCOPED_TRACE(concat(each.name, " of ", count));
      const ExactRun run = run_exact(GetParam(), each.program);
      EXPECT_EQ(run.values, each.expected);

      // Parties that do not trust one another compare digests of an input.
      const Cost declared = proves && each.name == "in_and_out" ? Cost{6 * 256, 0, 1} : run.declared;
      EXPECT_EQ(8 * run.before_proofs.bytes, declared.online_bits);
      EXPECT_EQ(run.before_proofs.rounds, declared.rounds);
      if (proves && !each.proved) continue;
      const Cost total = proves ? declared + proofs_cost((*each.proved)[0], (*each.proved)[1]) : declared;
      EXPECT_EQ(8 * run.traffic.online_bytes, total.online_bits);
      EXPECT_EQ(run.traffic.rounds, total.rounds);
    }
  }
}

TEST_P(EachScheme, EveryCutOfEverySmallNumber) {
  constexpr int kWidth = 7;
  Numbers all(8 << kWidth);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<std::int64_t>(i % (1 << kWidth));
  Numbers expected;
  for (int drop = 0; drop < kWidth; ++drop) {
    for (std::size_t i = 0; i < 3 * all.size(); ++i) expected.push_back(all[i % all.size()] >> drop);
  }
  const auto program = [&](ExactParty& party) {
    const exact::Number x = party.number(all, kWidth + 1);
    for (int drop = 0; drop < kWidth; ++drop) {
      for (const int ring : {kWidth + 1 - drop, kWidth + 2 - drop, 64})
        party.show(party.scheme.quotient(party.scheme.split(x, {kWidth, drop, ring})));
    }
  };
  EXPECT_EQ(run_exact(GetParam(), program).values, expected);
}

TEST_P(EachScheme, StrandsShareRoundsAtAnyDepth) {
  const auto program = [](ExactParty& party) {
    exact::Scheme& scheme = party.scheme;
    std::array<exact::Number, 3> powers;
    const auto square = [&](std::size_t times) {
      return [&, times] {
        exact::Number& x = powers.at(times - 1) = party.number({-3, 2});
        for (std::size_t i = 0; i < times; ++i) x = scheme.product(x, x, 64);
      };
    };
    scheme.together({square(3), [&] { scheme.together({square(1), [] {}, square(2)}); }});
    party.show(scheme.join(powers));
  };
  const ExactRun run = run_exact(GetParam(), program);
  EXPECT_THAT(run.values, testing::ElementsAre(9, 4, 81, 16, 6561, 256));
  EXPECT_EQ(run.before_proofs.rounds, 3);
}

/// As on a GPU, party 1 has a host apart from its device.
ExactRun run_beside_host(Protocol protocol, const ExactProgram& program) {
  const std::unique_ptr<Device> device = make_cpu_device();
  return run_exact(protocol, program, {.devices = {nullptr, device.get(), nullptr}});
}

TEST_P(EachScheme, StepsOnTheHostChangeNoMessageAndNoPad) {
  for (const ExactCase& each : exact_cases(65)) {
    EXPECT_TRUE(run_beside_host(GetParam(), each.program).views == run_exact(GetParam(), each.program).views)
        << each.name;
  }
}

TEST(Waits, ASmallCircuitTakesOneAndALargeOneTakesOneALevel) {
  const auto split = [](std::size_t count) {
    return run_beside_host(Protocol::replicated, [count](ExactParty& party) {
      party.scheme.split(party.number(Numbers(count, 5)), {.width = 32}, exact::same_bits());
    });
  };
  const ExactRun small = split(100);
  const ExactRun large = split(100'000);
  EXPECT_EQ(small.traffic.rounds, 6);
  EXPECT_EQ(small.usage[1].waits, 1);
  EXPECT_EQ(large.usage[1].waits, 6);
}

TEST(Waits, TheTwoProofsShareOneForTheBucketsAndForEachFold) {
  const exact::Function both = {"both", [](exact::Circuit& circuit, const exact::Wires& bits) {
                                  return exact::Wires{circuit.both(bits[0], bits[1])};
                                }};
  // Each proof has 32 · 32 products, and so two folds.
  const auto program = [&](ExactParty& party) {
    const exact::Number x = party.number(Numbers(1024, 3));
    party.scheme.product(x, x, 64);
    party.scheme.evaluate(both, {party.bits(Numbers(8192, 1), 2)});
  };
  const auto waits = [&](Protocol protocol) { return run_beside_host(protocol, program).usage[1].waits; };
  // Each also fetches its last product.
  EXPECT_EQ(waits(Protocol::aby3) - waits(Protocol::replicated), 1 + 2 + 2);
}

TEST(ClearScheme, EveryPrimitiveEqualsPlainIntegers) {
  for (const std::size_t count : kCounts) {
    for (const ExactCase& each : exact_cases(count))
      EXPECT_EQ(run_clear(each.program), each.expected) << each.name << " of " << count;
  }
}

TEST(Splitting, RefusesWhatWouldBeWrong) {
  const auto split = [](std::int64_t number, int ring, exact::Cut cut) {
    return [=](ExactParty& party) {
      party.scheme.quotient(party.scheme.split(party.number({number}, ring), cut));
    };
  };
  for (const std::int64_t number : {-1, 256})
    EXPECT_THAT([&] { run_clear(split(number, 64, {8, 1, 9})); }, fails_with(ErrorKind::internal, "range"));
  EXPECT_THAT([&] { run_clear(split(0, 8, {8, 1, 9})); }, fails_with(ErrorKind::internal, "cannot be split"));
  EXPECT_THAT(
      [&] {
        run_exact(Protocol::bgw, split(0, 64, {61, 1, 9}));
      },
      fails_with(ErrorKind::bad_input, "too wide"));
}

/// Long enough for the narrowest fold.
TEST(Proofs, LongOnesCostWhatTheyDeclare) {
  constexpr std::size_t kTerms = 300'007;
  const ExactRun run = run_exact(Protocol::aby3, [](ExactParty& party) {
    const exact::Number x = party.number(Numbers(kTerms, -2));
    party.show(party.scheme.dots(x, x, kTerms, 64));
  });
  EXPECT_THAT(run.values, testing::ElementsAre(4 * kTerms));
  EXPECT_EQ(8 * (run.traffic.bytes - run.before_proofs.bytes),
            exact::prove_integers_cost(kTerms).online_bits);
  EXPECT_EQ(run.traffic.rounds - 1, exact::prove_integers_cost(kTerms).rounds);
}

/// Often all zeros, all ones or one bit, so that carries run far.
Word awkward_word(std::mt19937_64& random) {
  const std::array<Word, 6> words = {0,        ~Word{0}, Word{1} << random() % 64, ~Word{0} << random() % 64,
                                     random(), random()};
  return words.at(random() % words.size());
}

/// sum + a · b modulo 2^192, a byte at a time.
IntegerDomain::Element by_long_multiplication(const IntegerDomain::Element& sum,
                                              const IntegerDomain::Element& a,
                                              const IntegerDomain::Element& b) {
  const auto digit = [](const IntegerDomain::Element& x, int place) {
    return x.limbs[place / 8] >> 8 * (place % 8) & 0xFF;
  };
  IntegerDomain::Element result;
  Word carried = 0;
  for (int place = 0; place < 24; ++place, carried >>= 8) {
    carried += digit(sum, place);
    for (int i = 0; i <= place; ++i) carried += digit(a, i) * digit(b, place - i);
    result.limbs[place / 8] |= (carried & 0xFF) << 8 * (place % 8);
  }
  return result;
}

TEST(ProofDomains, IntegersEqualLongMultiplication) {
  std::mt19937_64 random(1);
  const auto draw = [&] {
    return IntegerDomain::Element{{awkward_word(random), awkward_word(random), awkward_word(random)}};
  };
  for (int trial = 0; trial < 20'000; ++trial) {
    const auto [a, b, c] = std::array{draw(), draw(), draw()};
    IntegerDomain::Sum sum = c;
    IntegerDomain::add_product(sum, a, b);
    ASSERT_EQ(IntegerDomain::finish(sum), by_long_multiplication(c, a, b));
    ASSERT_EQ(IntegerDomain::add(a, b), by_long_multiplication(a, b, {{1}}));
    ASSERT_EQ(IntegerDomain::subtract(a, b), by_long_multiplication(a, b, {{~Word{0}, ~Word{0}, ~Word{0}}}));
    const auto left = IntegerDomain::left(a.limbs[0], 0);
    const auto right = IntegerDomain::right(b.limbs[0], 0);
    ASSERT_EQ(IntegerDomain::lifted_product(left, right), by_long_multiplication({}, left, right));
  }
}

/// Modulo t^64 + t^4 + t^3 + t + 1, a bit at a time.
Word by_shifting(Word a, Word b) {
  Word product = 0;
  for (; b != 0; b >>= 1, a = (a << 1) ^ (a >> 63) * 0b11011) product ^= (b & 1) * a;
  return product;
}

TEST(ProofDomains, BitsEqualShiftingWithAndWithoutTheInstruction) {
  std::mt19937_64 random(1);
  for (const bool has_instruction : {false, best_instruction_set() != InstructionSet::baseline}) {
    BitDomain::Sum sum;
    Word expected = 0;
    for (int trial = 0; trial < 20'000; ++trial) {
      const auto [a, b] = std::array{awkward_word(random), awkward_word(random)};
      BitDomain{has_instruction}.add_product(sum, {{a}}, {{b}});
      ASSERT_EQ(BitDomain::finish(sum).limbs[0], expected ^= by_shifting(a, b));
    }
  }
}

/// The test of Rabin: t^(2^64) is t, and t^(2^32) − t is a unit, since its power 2^64 − 1 is 1.
TEST(ProofDomains, TheBitsAreAField) {
  const auto squared = [](Word x, int times) {
    for (int i = 0; i < times; ++i) x = by_shifting(x, x);
    return x;
  };
  EXPECT_EQ(squared(2, 64), 2);
  Word power = 1;
  for (int i = 0; i < 64; ++i) power = by_shifting(power, squared(squared(2, 32) ^ 2, i));
  EXPECT_EQ(power, 1);
}

TEST(ProofDomains, ALiftedProductShowsTheAndOfEveryLane) {
  for (Word pair = 0; pair < 1 << 16; ++pair) {
    const int piece = static_cast<int>(pair % 11 % 8);
    const Word others = pair * 0x9E3779B97F4A7C15 & ~(Word{0xFF} << 8 * piece);
    const Word x = (pair >> 8) << 8 * piece | others;
    const Word y = (pair & 0xFF) << 8 * piece | others;
    const auto left = BitDomain::left(x, piece);
    const auto right = BitDomain::right(y, piece);
    const auto product = BitDomain::lifted_product(left, right);
    ASSERT_EQ(product.limbs[0], by_shifting(left.limbs[0], right.limbs[0]));
    Word expected = 0;
    for (int lane = 0; lane < 8; ++lane) expected |= bit_at(x & y, 8 * piece + lane) << 9 * lane;
    ASSERT_EQ(BitDomain::project(product), expected);
    ASSERT_EQ(BitDomain::claimed(x & y, piece), expected);
    ASSERT_EQ(BitDomain::right_of_limb(right.limbs[0]), right);
  }
}

}  // namespace
}  // namespace tercet::test
