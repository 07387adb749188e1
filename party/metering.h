#pragma once

#include "party/host.h"
#include "party/readings_wire.h"

namespace tercet {

/// Kernels are not constant-time, so only an owner of the weights may see how long each one took.
inline void check_metering(const rpc::ServerCall& call, std::uint32_t level) {
  if (read_metering(level) == Metering::trace) require_role(call, {kOwnerRole}, "trace a request");
}

}  // namespace tercet
