#pragma once

#include <array>

#include "client/cluster.h"
#include "party/client_config.h"
#include "party/privacy.pb.h"

namespace tercet {

/// `request` for each party. The query of `attention` goes as shares, padded to its bucket, unless it is
/// public. A hash under the client's private key takes the place of its tokens.
std::array<v1::ReleaseRequest, kParties> share_query(v1::ReleaseRequest request, const privacy::Query& query,
                                                     const ModelCard& card, const ClientConfig& client);

}  // namespace tercet
