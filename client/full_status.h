#pragma once

#include "client/cluster/cluster.h"

namespace tercet {

/// Cluster::status(), in which a party whose collections need repair has a problem. It stays ready, since it
/// can run models and be recovered.
std::array<PartyStatus, kParties> full_status(const Cluster& cluster);

}  // namespace tercet
