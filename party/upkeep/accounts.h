#pragma once

// What a party holds in the clear.

#include "party/access/access.h"
#include "party/access/policies.h"
#include "party/upkeep/step.h"
#include "privacy/ledger/ledger.h"

namespace tercet::upkeep {

/// Gives the lost party the survivors' policies, and the stricter where they differ.
void recover_policies(const Recovery& recovery, Policies& policies);

/// The same for creators and grants.
void recover_access(const Recovery& recovery, Access& access);

/// Gives each party the ledger entries that any has. Answers that an earlier release stored in the ledger
/// need all three parties, so where the lost party has none the survivors drop theirs.
void recover_ledger(const Recovery& recovery, privacy::Ledger& ledger);

}  // namespace tercet::upkeep
