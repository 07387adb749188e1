#pragma once

#include "tools/bench/link/link_shape.h"
#include "tools/command/json.h"

namespace tercet {

inline Json link_json(const LinkShape& link) {
  return {{"mbit", link.megabits}, {"rtt_ms", link.round_trip_ms}, {"jitter_ms", link.jitter_ms}};
}

}  // namespace tercet
