#include "privacy/accounting/accountant.h"

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/files.h"
#include "privacy/accounting/gaussian.h"
#include "privacy/accounting/loss_sum.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using namespace privacy;
using Kind = Mechanism::Kind;
using nlohmann::json;

std::vector<Mechanism> mechanisms_of(const json& list) {
  std::vector<Mechanism> mechanisms;
  for (const json& each : list) {
    mechanisms.push_back({parse_kind(each.at("type").get<std::string>()),
                          each.value("sigma", each.value("scale", 0.0)), each.at("sensitivity"),
                          each.value("q", 1.0), each.at("count")});
  }
  return mechanisms;
}

void expect_close(double found, const json& expected, double relative) {
  EXPECT_NEAR(found, expected.get<double>(), relative * expected.get<double>());
}

TEST(Accountant, IsSoundAndTightOnEveryReferenceCase) {
  const std::filesystem::path file = data_folder() / "dp-reference.json";
  if (!std::filesystem::exists(file)) GTEST_SKIP() << file << " is absent";
  const json cases = json::parse(read_file(file)).at("cases");
  ASSERT_EQ(cases.size(), 60);
  for (const json& each : cases) {
    SCOPED_TRACE(each.at("id"));
    const json& expected = each.at("expected");
    if (each.at("kind") == "calibrate_gaussian") {
      expect_close(calibrate_gaussian(each.at("epsilon"), each.at("delta"), each.at("sensitivity")),
                   expected.at("sigma"), 1e-8);
      continue;
    }
    const Composition found = compose(mechanisms_of(each.at("mechanisms")), each.at("delta"));
    EXPECT_GE(found.pld,
              expected.at(expected.at("exact").is_null() ? "pld_lower" : "exact").get<double>() - 1e-8);
    EXPECT_LE(found.pld, expected.at("pld_upper").get<double>() + 1e-3);
    // At this case's order of 4.3 the library's series gives only a bound. The value is mpmath's, by
    // quadrature.
    expect_close(found.rdp, each.at("id") == "ref-050" ? json(12.08494134997) : expected.at("rdp"), 1e-6);
    expect_close(found.rdp_whole, expected.at("rdp_int"), 1e-6);
    expect_close(found.basic, expected.at("basic"), 1e-6);
  }
}

TEST(Calibrate, ComposesBackToItsEpsilonOverTheWholeRange) {
  for (const double epsilon : {1e-12, 1e-6, 0.01, 1.0, 500.0, 1e6}) {
    for (const double delta : {kLeastDelta, 1e-18, 1e-5, 0.5}) {
      const double sigma = calibrate_gaussian(epsilon, delta, 3);
      const auto spent = [&](double scale) {
        return compose(std::vector<Mechanism>{{.scale = scale, .sensitivity = 3}}, delta).pld;
      };
      EXPECT_LE(spent(sigma * (1 + 1e-9)), epsilon * (1 + 1e-4)) << epsilon << ", " << delta;
      EXPECT_GT(spent(sigma * 0.999), epsilon) << epsilon << ", " << delta;
    }
  }
}

/// Gaussians have a closed form, which compose() prefers, so they can check the general method.
TEST(SummedLoss, NeverUndercutsTheClosedFormAndGivesUpWhereRoundingWouldDecide) {
  for (const auto& [sigma, count] : {std::pair<double, std::uint64_t>{2, 3}, {30, 200}, {1e4, 1'000'000}}) {
    const std::vector<Mechanism> uses = {{.scale = sigma, .count = count}};
    for (const Real delta : {0.3L, 1e-5L, 1e-9L, 1e-14L}) {
      const Real exact = gaussian_epsilon(std::sqrt(count) / sigma, delta);
      const Real found = epsilon_of_summed_loss(uses, Direction::remove, delta);
      EXPECT_GE(found, exact) << sigma << ", " << delta;
      if (count < 1000 && delta > 1e-10L) {
        EXPECT_LE(found, exact + 1e-4L) << sigma << ", " << delta;
      }
    }
    EXPECT_EQ(epsilon_of_summed_loss(uses, Direction::remove, 1e-18L), HUGE_VALL);
  }
}

TEST(Accountant, GivesFiniteOrderedBoundsAtTheEndsOfEveryRange) {
  for (const Kind kind : {Kind::gaussian, Kind::discrete_gaussian, Kind::laplace, Kind::poisson_gaussian}) {
    for (const double scale : {1e-6, 1e5, 1e29}) {
      const Mechanism once = {
          .kind = kind, .scale = scale, .rate = kind == Kind::poisson_gaussian ? 1e-3 : 1};
      Mechanism often = once;
      often.count = kMostUses;
      const Composition few = compose({&once, 1}, 1e-18);
      const Composition many = compose({&often, 1}, 1e-18);
      EXPECT_GE(few.pld, scale < 1 ? 1e6 - 1 : 0) << scale;
      EXPECT_GE(many.pld, few.pld) << scale;
      EXPECT_LE(many.pld, std::min(many.rdp, many.basic)) << scale;
      EXPECT_TRUE(std::isfinite(many.basic));
    }
  }
}

TEST(Accountant, AWideDiscreteGaussianCostsAHairMoreThanANarrowOneOfTheSameShift) {
  const auto spent = [](double sigma) {
    return compose(std::vector<Mechanism>{{Kind::discrete_gaussian, sigma, sigma / 4}}, 1e-6).pld;
  };
  EXPECT_GT(spent(4100), spent(4096));
  EXPECT_LT(spent(4100), spent(4096) + 1e-6);
}

TEST(Accountant, RefusesWhatIsOutOfRangeByName) {
  const auto refuses = [](const Mechanism& mechanism, double delta, const char* text) {
    EXPECT_THAT(
        [&] {
          compose(std::vector<Mechanism>{{.scale = 1}, mechanism}, delta);
        },
        fails_with(ErrorKind::bad_input, text));
  };
  refuses({.scale = NAN}, 1e-5, "mechanism 2: sigma");
  refuses({.kind = Kind::laplace, .scale = INFINITY}, 1e-5, "the scale");
  refuses({.scale = 1, .sensitivity = -1}, 1e-5, "sensitivity");
  refuses({.scale = 1, .count = 0}, 1e-5, "count");
  refuses({.scale = 1, .count = kMostUses + 1}, 1e-5, "count");
  refuses({.scale = 1, .rate = 0.5}, 1e-5, "only poisson_gaussian");
  refuses({.kind = Kind::poisson_gaussian, .scale = 1, .rate = NAN}, 1e-5, "q is");
  refuses({.kind = Kind::discrete_gaussian, .scale = 1, .sensitivity = 1.5}, 1e-5, "whole number");
  for (const double delta : {0.0, 1.0, double{NAN}}) refuses({.scale = 1}, delta, "delta");
  for (const double epsilon : {0.0, -1.0, double{NAN}, double{INFINITY}}) {
    EXPECT_THAT([&] { calibrate_gaussian(epsilon, 1e-5, 1); }, fails_with(ErrorKind::bad_input, "epsilon"));
  }
}

}  // namespace
}  // namespace tercet::test
