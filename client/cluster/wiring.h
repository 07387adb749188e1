#pragma once

#include <array>
#include <functional>

#include "net/rpc/address.h"
#include "protocols/link_kind.h"
#include "protocols/protocol.h"

namespace tercet {

using Addresses = std::array<rpc::Address, kParties>;

/// Stands for any client, where a caller is named by a party's number.
inline constexpr int kClientCaller = kParties;

/// How the parties of a cluster are joined.
struct Wiring {
  LinkKind link = LinkKind::lan;

  /// What `caller` dials to reach the parties that are at `parties`. If it is empty, they are dialled
  /// directly.
  std::function<Addresses(int caller, const Addresses& parties)> detour;

  int prepared_mib = 0;  ///< Each party's limit of that name.
  bool threads = false;  ///< The parties are threads of one process.
  Protocol weakest_protocol = Protocol::masked;
};

}  // namespace tercet
