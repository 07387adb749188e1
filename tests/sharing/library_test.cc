// The public sharing library. Secrets and choices are seeded. The library's own randomness cannot be.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>
#include <map>
#include <set>
#include <sstream>
#include <thread>

#include "core/digest.h"
#include "core/files.h"
#include "sharing/library/layout.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"
#include "tests/support/program.h"
#include "tests/support/sharings.h"

namespace tercet::sharing {
namespace {

using test::all_layouts;
using test::fails_with;
using test::kDomains;
using test::Shares;
using Bytes = std::vector<std::byte>;
using Wide = __uint128_t;

constexpr std::size_t kHeaderBytes = 48;

template <class Printed>
concept Printable = requires(std::ostream& out, Printed printed) {
  out << printed;
};
static_assert(Printable<int> && !Printable<Share>);

Wide modulus(Domain domain) {
  return Wide{largest(domain)} + 1;
}

std::size_t width_of(const Share& share) {
  return largest(share.layout().domain) >> 32 == 0 ? 4 : 8;
}

/// All the vectors of a share, one after another.
Values elements_of(const Share& share) {
  const Bytes bytes = share.expose_bytes();
  const std::size_t width = width_of(share);
  Values values((bytes.size() - kHeaderBytes - sizeof(Digest)) / width);
  for (std::size_t i = 0; i < values.size(); ++i)
    std::memcpy(&values[i], &bytes[kHeaderBytes + i * width], width);
  return values;
}

/// The bytes of `share` with one field changed, under a right checksum.
Bytes edited(const Share& share, std::size_t offset, std::size_t width, Word value) {
  Bytes bytes = share.expose_bytes();
  std::memcpy(&bytes[offset], &value, width);
  const std::size_t end = bytes.size() - sizeof(Digest);
  std::ranges::copy(Sha256().add(std::span(bytes).first(end)).finish(), &bytes[end]);
  return bytes;
}

template <class Step>
Shares at_each(const Shares& shares, const Step& step) {
  Shares results;
  for (const Share& share : shares) results.push_back(step(share));
  return results;
}

class Library : public testing::Test {
 protected:
  void for_each_layout(int most_parties, const std::function<void(const Layout&, const Values&)>& check) {
    for (const Domain domain : kDomains) {
      for (const Layout& layout : all_layouts(domain, most_parties)) {
        SCOPED_TRACE(describe(layout));
        check(layout, test::random_values(random, domain, 19));
      }
    }
  }

  Shares any(Shares shares, int count) {
    std::ranges::shuffle(shares, random);
    shares.erase(shares.begin() + count, shares.end());
    return shares;
  }

  static void expect_bad(const std::function<void()>& call, const std::string& text) {
    EXPECT_THAT(call, fails_with(ErrorKind::bad_input, text));
  }

  Backend backend;
  std::mt19937_64 random{1};
};

TEST_F(Library, ArithmeticEqualsWideRemaindersAtEveryEdge) {
  for (const Domain domain : kDomains) {
    const Residues residues = {largest(domain)};
    const Wide m = modulus(domain);
    Values words = test::random_values(random, Domain::ring64, 40);
    for (const Word edge : {ones(31), ones(32), ones(61), Residues::kField64, Word{1} << 63})
      words.insert(words.end(), {edge - 1, edge, edge + 1, edge + 2});
    for (const Word low : words) {
      for (const Word high : words) {
        const Word a = low % m;
        const Word b = high % m;
        ASSERT_EQ((Values{residues.reduce(low, high), residues.add(a, b), residues.subtract(a, b),
                          residues.multiply(a, b)}),
                  (Values{Word((Wide{high} << 64 | low) % m), Word((Wide{a} + b) % m), Word((m + a - b) % m),
                          Word(Wide{a} * b % m)}));
      }
    }
  }
}

TEST_F(Library, ReadsConvertsAndMultipliesTheSharesOfAnIndependentScript) {
  std::istringstream lines(read_file(test::source_folder() / "tests/data/reference/sharing.txt"));
  std::map<std::string, Values> values;
  Shares shares;
  int cases = 0;
  for (std::string line, name; std::getline(lines, line);) {
    std::istringstream fields(line);
    fields >> name;
    if (name == "secret" || name == "square") {
      values[name] = {std::istream_iterator<Word>(fields), {}};
    } else if (name == "shamir") {
      for (const Share& share : shares)
        EXPECT_EQ(to_hex(convert(share, Scheme::shamir).expose_bytes()),
                  *std::istream_iterator<std::string>(fields));
    } else {
      shares.clear();
      for (std::string hex; fields >> hex;) {
        Bytes bytes;
        for (std::size_t i = 0; i < hex.size(); i += 2)
          bytes.push_back(std::byte(std::stoi(hex.substr(i, 2), nullptr, 16)));
        EXPECT_EQ(shares.emplace_back(backend.parse(bytes)).expose_bytes(), bytes);
      }
      ++cases;
      EXPECT_EQ(reconstruct(shares), values["secret"]);
      if (shares[0].layout().scheme == Scheme::additive) continue;
      const Shares squares = at_each(shares, [](const Share& share) { return multiply(share, share); });
      EXPECT_EQ(reconstruct(test::reshare_all(backend, squares, shares[0].layout())), values["square"]);
    }
  }
  EXPECT_EQ(cases, 8);
}

TEST_F(Library, ThePartiesHoldWhatTheEnginesDo) {
  const Shares shares = backend.split({989});
  Word sum = 0;
  for (int party = 0; party < 3; ++party) {
    const Values held = elements_of(shares[party]);
    EXPECT_THAT(held, testing::ElementsAre(elements_of(convert(shares[party], Scheme::additive))[0],
                                           elements_of(shares[(party + 1) % 3])[0]));
    sum += held[0];
  }
  EXPECT_EQ(sum, 989);
}

TEST_F(Library, AnyThresholdOfSharesGivesTheSecretAndFewerAreRefused) {
  for_each_layout(7, [&](const Layout& layout, const Values& secret) {
    const Shares shares = backend.split(secret, layout);
    for (int count = layout.threshold; count <= layout.parties; ++count)
      EXPECT_EQ(reconstruct(any(shares, count)), secret);
    expect_bad([&] { reconstruct(any(shares, layout.threshold - 1)); }, "needs");
  });
}

TEST_F(Library, WorksAtTheMostPartiesAndOnLongVectors) {
  for (const auto& [layout, size] : {std::pair{Layout{Scheme::additive, Domain::ring32, 1024}, 3},
                                     {{Scheme::replicated, Domain::ring64, 10, 6}, 3},
                                     {{Scheme::shamir, Domain::field31, 1024}, 3},
                                     {{Scheme::shamir, Domain::field64, 3}, 100'003}}) {
    const Values secret = test::random_values(random, layout.domain, size);
    EXPECT_EQ(reconstruct(backend.split(secret, layout)), secret);
  }
}

TEST_F(Library, AWrongElementAnywhereIsNoticedBesideAThresholdOfRightShares) {
  for_each_layout(5, [&](const Layout& layout, const Values& secret) {
    if (layout.threshold == layout.parties) return;
    for (int cheat = 0; cheat <= layout.threshold; ++cheat) {
      Shares shares = any(backend.split(secret, layout), layout.threshold + 1);
      const Values elements = elements_of(shares[cheat]);
      const std::size_t place = random() % elements.size();
      const std::size_t width = width_of(shares[cheat]);
      const Wide change = cheat % 2 == 0 ? 1 : modulus(layout.domain) / 2;
      shares[cheat] = backend.parse(edited(shares[cheat], kHeaderBytes + place * width, width,
                                           (elements[place] + change) % modulus(layout.domain)));
      EXPECT_THAT([&] { reconstruct(shares); }, fails_with(ErrorKind::cheating, "contradict"));
    }
  });
}

TEST_F(Library, LinearStepsAndProductsFollowTheSecrets) {
  for_each_layout(6, [&](const Layout& layout, const Values& x) {
    const Wide m = modulus(layout.domain);
    const Values y = test::random_values(random, layout.domain, x.size());
    const Values known = test::random_values(random, layout.domain, x.size());
    const Shares xs = backend.split(x, layout);
    const Shares ys = backend.split(y, layout);
    Values linear(x.size());
    Values products(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      linear[i] = ((Wide{x[i]} + y[i] + known[i]) % m * known[i] % m + m - (Wide{y[i]} + 5) * 7 % m) % m;
      products[i] = (Wide{x[i]} * y[i] % m + Wide{y[i]} * y[i] % m) % m;
    }
    EXPECT_EQ(reconstruct(at_each(xs,
                                  [&](const Share& a) {
                                    const Share& b = ys[a.holder()];
                                    return subtract(multiply_public(add_public(add(a, b), known), known),
                                                    multiply_public(add_public(b, {5}), {7}));
                                  })),
              linear);
    if (2 * layout.threshold - 1 > layout.parties)
      return expect_bad([&] { multiply(xs[0], ys[0]); }, "no local product");
    const Shares parts = at_each(xs, [&](const Share& a) {
      const Share& b = ys[a.holder()];
      return add(multiply(a, b), multiply(b, b));
    });
    expect_bad([&] { reconstruct(parts); }, "show more than the product");
    EXPECT_EQ(reconstruct(test::reshare_all(backend, any(parts, parts[0].layout().threshold), layout)),
              products);
  });
}

TEST_F(Library, ConvertsLocallyWherePossibleAndResharesBetweenAnyLayouts) {
  for_each_layout(4, [&](const Layout& layout, const Values& secret) {
    const Shares shares = backend.split(secret, layout);
    for (const Scheme scheme : {Scheme::additive, Scheme::shamir}) {
      if (scheme == Scheme::shamir && !test::is_field(layout.domain)) continue;
      const Shares converted = at_each(shares, [&](const Share& share) { return convert(share, scheme); });
      EXPECT_EQ(describe(converted[0].layout()),
                describe({scheme, layout.domain, layout.parties,
                          scheme == Scheme::shamir ? layout.threshold : layout.parties}));
      EXPECT_EQ(reconstruct(converted), secret);
    }
    for (const Layout& target : all_layouts(layout.domain, 4)) {
      const int senders = std::uniform_int_distribution(layout.threshold, layout.parties)(random);
      const Shares renewed = test::reshare_all(backend, any(shares, senders), target);
      EXPECT_EQ(describe(renewed[0].layout()), describe(target));
      EXPECT_EQ(reconstruct(renewed), secret);
    }
  });
}

/// Whether the distinct vectors of `shares` are independent and uniform. In a field that means full rank,
/// which uniform vectors miss with odds below 2^−100, and in a ring full rank modulo 2. Each must also fill
/// the sixteenths of its domain evenly, within 8 standard deviations.
bool look_uniform(const Shares& shares) {
  const std::size_t size = shares[0].size();
  const Wide m = modulus(shares[0].layout().domain);
  const Wide prime = m % 2 == 0 ? 2 : m;
  std::set<Values> distinct;
  for (const Share& share : shares) {
    const Values all = elements_of(share);
    for (auto start = all.begin(); start != all.end(); start += size) distinct.emplace(start, start + size);
  }
  std::vector<Values> rows = {Values(size, 1)};  // The secret.
  for (Values row : distinct) {
    std::array<double, 16> counts = {};
    for (const Word value : row) ++counts[Wide{value} * 16 / m];
    for (const double count : counts) {
      if (std::abs(count - size / 16.0) > 8 * std::sqrt(size / 16.0)) return false;
    }
    const auto nonzero = [&](Word value) { return value % prime != 0; };
    for (const Values& pivot : rows) {
      const std::size_t place = std::ranges::find_if(pivot, nonzero) - pivot.begin();
      const Word factor = row[place];
      for (std::size_t i = 0; i < size; ++i)
        row[i] = (Wide{row[i]} * pivot[place] % prime + prime - Wide{factor} * pivot[i] % prime) % prime;
    }
    if (std::ranges::none_of(row, nonzero)) return false;
    rows.push_back(row);
  }
  return true;
}

TEST_F(Library, FewerSharesThanTheThresholdAreUniformAndSoAreTheirPieces) {
  const Values secret(4096, 1);
  for_each_layout(4, [&](const Layout& layout, const Values& /*values*/) {
    const Shares shares = backend.split(secret, layout);
    EXPECT_FALSE(look_uniform(any(shares, layout.threshold)));
    // Beside a second split and pieces of a share, which must each have randomness of their own.
    Shares view = any(shares, layout.threshold - 1);
    for (const Shares& more : {backend.split(secret, layout), reshare(view[0], layout)})
      std::ranges::copy(any(more, layout.threshold - 1), std::back_inserter(view));
    EXPECT_TRUE(look_uniform(view));
  });
}

TEST_F(Library, ThreadsShareBackendsAndMixThem) {
  const Backend other;
  const Shares a = backend.split({1, 2});
  const Shares b = other.split({10, 20});
  const auto sum_often = [](const Shares& first, const Shares& second) {
    for (int i = 0; i < 200; ++i)
      ASSERT_EQ(reconstruct({add(first[0], second[0]), add(second[2], first[2])}), (Values{11, 22}));
  };
  const std::jthread thread(sum_often, a, b);
  sum_often(b, a);
}

TEST_F(Library, TheExampleRuns) {
  const test::Outcome outcome = test::Program("example-sharing", {"cpu"}).wait();
  EXPECT_THAT(outcome.out,
              testing::StartsWith("totals: 360 750 620\nwith a changed share: the shares contradict"));
}

TEST_F(Library, RefusesLayoutsAndValuesThatCannotBe) {
  for (const auto& [layout, text] :
       {std::pair{Layout{Scheme::shamir, Domain::ring64}, "shamir sharing over ring64"},
        {{Scheme::replicated, Domain::ring32, 11}, "2 to 10 parties"},
        {{Scheme::additive, Domain::ring32, 1}, "2 to 1024 parties"},
        {{Scheme::additive, Domain::ring32, 3, 2}, "all 3 shares"},
        {{Scheme::shamir, Domain::field31, 3, 1}, "from 2 to 3, not 1"},
        {{Scheme::shamir, Domain::field31, 3, 4}, "from 2 to 3, not 4"}}) {
    expect_bad([&, layout = layout] { (void)backend.split({1}, layout); }, text);
  }
  expect_bad([&] { (void)backend.split({}); }, "not 0");
  expect_bad(
      [&] {
        (void)backend.split({0, ones(31)}, {.domain = Domain::field31});
      },
      "element 1 of the secret");
  const Share share = backend.split({1, 2, 3}, {.domain = Domain::ring32})[0];
  expect_bad([&] { add_public(share, {1, 2}); }, "or one, not 2");
  expect_bad([&] { multiply_public(share, {Word{1} << 32}); }, "element 0 of the public values");
  expect_bad([] { Backend("tpu"); }, "\"tpu\"");
}

TEST_F(Library, RefusesSharesThatAreMixedUp) {
  const Shares a = backend.split({1, 2});
  const Shares b = backend.split({1, 2});
  const Share field = backend.split({1, 2}, {Scheme::shamir, Domain::field61})[0];
  expect_bad([&] { add(a[0], b[1]); }, "holders 0 and 1");
  expect_bad([&] { add(a[0], field); }, "replicated 2-of-3 over ring64, and shamir 2-of-3 over field61");
  expect_bad([&] { multiply(a[0], backend.split({1})[0]); }, "of 2 and of 1 elements");
  expect_bad([&] { reconstruct({}); }, "no shares");
  expect_bad([&] { reconstruct({a[0], b[1]}); }, "not of the same sharing");
  expect_bad([&] { reconstruct({add(a[0], b[0]), subtract(a[1], b[1])}); }, "not of the same sharing");
  expect_bad([&] { reconstruct({a[1], a[1]}); }, "two shares of holder 1");
  expect_bad([&] { reconstruct({add(convert(a[0], Scheme::additive), multiply(a[0], b[0]))}); }, "show more");
  expect_bad([&] { convert(a[0], Scheme::shamir); }, "over ring64");
  expect_bad([&] { convert(field, Scheme::replicated); }, "Use reshare()");
  expect_bad([&] { reshare(field, {}); }, "keeps the domain");
  expect_bad([&] { reshare(a[0], {}, {0}); }, "needs 2 senders");
  expect_bad([&] { reshare(a[0], {}, {1, 2}); }, "not among the senders");
  for (const int other : {-1, 0, 3}) expect_bad([&] { reshare(a[0], {}, {0, other}); }, "different holders");

  const Shares from_0 = reshare(a[0], {}, {0, 1});
  const Shares from_1 = reshare(a[1], {}, {1, 0});
  expect_bad([&] { reconstruct(from_0); }, "a piece");
  expect_bad([&] { combine({}); }, "no pieces");
  expect_bad([&] { combine(a); }, "a whole share");
  expect_bad([&] { combine({from_0[2]}); }, "each of 2 senders");
  expect_bad([&] { combine({from_0[2], from_0[2]}); }, "two pieces from sender 0");
  expect_bad([&] { combine({from_0[2], from_1[1]}); }, "holders 2 and 1");
  expect_bad([&] { combine({from_0[2], reshare(a[1], {}, {1, 2})[2]}); }, "same list of senders");
  expect_bad([&] { combine({from_0[2], reshare(b[1], {}, {0, 1})[2]}); }, "same sharing");
  expect_bad([&] { reconstruct({a[0], combine({from_0[2], from_1[2]})}); }, "not of the same sharing");
}

TEST_F(Library, RefusesBytesThatAreDamagedOrImpossible) {
  const Share share = backend.split({1, 2}, {Scheme::shamir, Domain::field61})[1];
  const Bytes whole = share.expose_bytes();
  for (std::size_t i = 0; i < whole.size(); ++i) {
    Bytes flipped = whole;
    flipped[i] ^= std::byte{4};
    expect_bad([&] { (void)backend.parse(flipped); }, "cannot read a share");
    expect_bad([&] { (void)backend.parse(std::span(whole).first(i)); }, "cannot read a share");
  }
  for (const auto& [bytes, text] : {std::pair{edited(share, 8, 2, 2), "format 2"},
                                    {edited(share, 10, 1, 3), "no scheme number 3"},
                                    {edited(share, 11, 1, 5), "no domain number 5"},
                                    {edited(share, 12, 2, 65535), "2 to 1024 parties"},
                                    {edited(share, 14, 2, 0), "no threshold"},
                                    {edited(share, 16, 2, 3), "its holder"},
                                    {edited(share, 18, 2, 3), "neither"},
                                    {edited(share, 18, 2, 2), "its senders"},
                                    {edited(share, 40, 8, (Word{1} << 61) + 2), "its length"},
                                    {edited(share, 48, 8, ones(61)), "element 0 of a stored share"}}) {
    expect_bad([&, &bytes = bytes] { (void)backend.parse(bytes); }, text);
  }
}

}  // namespace
}  // namespace tercet::sharing
