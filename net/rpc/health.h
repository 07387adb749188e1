#pragma once

#include <chrono>
#include <functional>

#include "net/rpc/connection.h"
#include "net/rpc/server.h"

namespace tercet::rpc {

inline constexpr const char* kHealthMethod = "/grpc.health.v1.Health/Check";

/// gRPC's standard health check, for any trusted certificate. `serving` is called from many threads.
Handler health_method(std::function<bool()> serving);

/// Carries out a new call of kHealthMethod. Throws if it fails.
bool ask_serving(Call& call);

/// Whether the party says within `patience` that it serves. Throws `refused` if either side rejects the
/// other's certificate.
bool is_serving(const Connection& connection, std::chrono::milliseconds patience);

}  // namespace tercet::rpc
