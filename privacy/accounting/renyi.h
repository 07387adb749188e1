#pragma once

#include <span>

#include "privacy/accounting/mechanism.h"

namespace tercet::privacy {

/// An upper bound on the Rényi divergence of one use, for an order above 1 (Mironov 2017; Mironov, Talwar and
/// Zhang 2019). Divergences add up under composition.
Real renyi_divergence(const Mechanism& mechanism, Real order);

enum class Orders {
  usual,  ///< 1.1 to 10.9 in tenths, 11 to 63, and the powers of two to 1,024 but 64: those of Google's
          ///< dp_accounting.
  whole,  ///< 2 to 64.
};

/// The best epsilon at `delta` over the orders, by the conversion of Canonne, Kamath and Steinke (2020).
Real renyi_epsilon(std::span<const Mechanism> mechanisms, Real delta, Orders orders);

}  // namespace tercet::privacy
