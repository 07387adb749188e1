#pragma once

#include <functional>

#include "privacy/accounting/budget.h"
#include "privacy/release_keys.h"
#include "protocols/batch_share.h"
#include "protocols/handshake.h"

namespace tercet::privacy {

/// A noised result that one party is ready to compute. Only release() may run it.
struct Computation {
  Agenda agenda;  ///< Names the plan and the shapes.
  Charge charge;  ///< For all of it.
  std::function<ResultShare(Peers&, const ReleaseKeys&)> run;
};

}  // namespace tercet::privacy
