#pragma once

#include "net/channel.h"

namespace tercet {

/// In place of the party that a client has left: its request has had to make room for another client's.
inline constexpr int kGaveWay = kParties;

/// Likewise: the parties do not all have the cache that it continues.
inline constexpr int kCacheLost = kGaveWay + 1;

}  // namespace tercet
