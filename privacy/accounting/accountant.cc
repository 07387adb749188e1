#include "privacy/accounting/accountant.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "core/error.h"
#include "privacy/accounting/gaussian.h"
#include "privacy/accounting/loss_sum.h"
#include "privacy/accounting/renyi.h"

namespace tercet::privacy {
namespace {

using Kind = Mechanism::Kind;

/// Each costs a Fourier transform. With more, the Rényi bound stands.
constexpr std::size_t kMostSummands = 32;

/// In its simplest form, with equal mechanisms counted together.
std::vector<Mechanism> checked(std::span<const Mechanism> mechanisms) {
  check_between("the number of mechanisms", static_cast<double>(mechanisms.size()), 0, kMostMechanisms);
  const auto key = [](const Mechanism& each) {
    return std::tuple(each.kind, each.scale, each.sensitivity, each.rate);
  };
  std::vector<Mechanism> distinct;
  for (std::size_t i = 0; i < mechanisms.size(); ++i) {
    try {
      check_mechanism(mechanisms[i]);
    } catch (const Error& error) {
      fail(error, "mechanism ", i + 1, ": ", error.what());
    }
    const Mechanism mechanism = simplified(mechanisms[i]);
    const auto same = std::find_if(distinct.begin(), distinct.end(),
                                   [&](const Mechanism& each) { return key(each) == key(mechanism); });
    if (same == distinct.end()) {
      distinct.push_back(mechanism);
    } else {
      same->count += mechanism.count;
    }
  }
  return distinct;
}

Real basic_epsilon(std::span<const Mechanism> mechanisms, Real delta) {
  Real uses = 0;
  for (const Mechanism& each : mechanisms) uses += each.kind == Kind::laplace ? 0 : each.count;
  Real epsilon = 0;
  for (const Mechanism& each : mechanisms) {
    epsilon +=
        each.count * (each.kind == Kind::laplace ? each.shift() : epsilon_of_one_use(each, delta / uses));
  }
  return epsilon;
}

Real distribution_epsilon(std::vector<Mechanism> mechanisms, Real delta) {
  // Gaussians merge into one exactly.
  Real squares = 0;
  for (const Mechanism& each : mechanisms)
    squares += each.kind == Kind::gaussian ? each.count * std::pow(each.shift(), 2) : 0;
  std::erase_if(mechanisms, [](const Mechanism& each) { return each.kind == Kind::gaussian; });
  if (squares > 0)
    mechanisms.push_back({.scale = 1, .sensitivity = round_up(std::sqrt(squares) * (1 + 0x1p-53L))});

  if (mechanisms.size() == 1 && mechanisms[0].count == 1) return epsilon_of_one_use(mechanisms[0], delta);
  if (mechanisms.size() > kMostSummands) return HUGE_VALL;
  const bool sampled =
      std::any_of(mechanisms.begin(), mechanisms.end(), [](const Mechanism& each) { return each.rate < 1; });
  return std::max(epsilon_of_summed_loss(mechanisms, Direction::remove, delta),
                  sampled ? epsilon_of_summed_loss(mechanisms, Direction::add, delta) : 0);
}

}  // namespace

Composition compose(std::span<const Mechanism> mechanisms, double delta) {
  check_delta(delta);
  const std::vector<Mechanism> distinct = checked(mechanisms);
  if (distinct.empty()) return {};
  Composition bounds = {.pld = round_up(distribution_epsilon(distinct, delta)),
                        .rdp = round_up(renyi_epsilon(distinct, delta, Orders::usual)),
                        .rdp_whole = round_up(renyi_epsilon(distinct, delta, Orders::whole)),
                        .basic = round_up(basic_epsilon(distinct, delta))};
  ensure(bounds.pld >= 0 && std::isfinite(bounds.rdp) && std::isfinite(bounds.rdp_whole) &&
             std::isfinite(bounds.basic),
         "the accountant lost its precision, and gives no bound");
  bounds.pld = std::min({bounds.pld, bounds.rdp, bounds.rdp_whole, bounds.basic});
  return bounds;
}

}  // namespace tercet::privacy
