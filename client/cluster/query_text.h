#pragma once

#include <array>

#include "api/config/client_config.h"
#include "api/privacy.pb.h"
#include "client/cluster/cluster.h"

namespace tercet {

/// `request` for each party. The query of `attention` goes as shares, padded to its bucket, unless it is
/// public. A hash under the client's private key takes the place of its tokens.
std::array<v1::ReleaseRequest, kParties> share_query(v1::ReleaseRequest request, const privacy::Query& query,
                                                     const ModelCard& card, const ClientConfig& client);

}  // namespace tercet
