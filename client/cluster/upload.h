#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "client/cluster/calls.h"
#include "client/cluster/cluster.h"
#include "models/model.h"

namespace tercet {

/// Cluster::share_model(). No party replaces a model of that name until all three hold the whole new one.
std::uint64_t upload_model(Dialer& dialer, const std::string& name, const Model& model,
                           std::span<const Protocol> protocols,
                           const std::function<void(std::uint64_t done, std::uint64_t total)>& progress,
                           const UploadOptions& options);

}  // namespace tercet
