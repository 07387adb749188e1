#pragma once

#include <string>

#include "privacy/ledger/ledger.h"

namespace tercet {

/// The ledger's name for what a client has spent on a model. It names neither the policy nor the sharing, so
/// a change of either refunds nothing. Nor does a change of a local checkpoint's files, which renames its
/// model.
std::string client_account(const privacy::Ledger& ledger, const std::string& model,
                           const std::string& client);

}  // namespace tercet
