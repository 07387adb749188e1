#pragma once

#include "net/channel.h"

namespace tercet {

/// In place of the party that a client has left: its request has had to make room for another client's.
inline constexpr int kGaveWay = kParties;

}  // namespace tercet
