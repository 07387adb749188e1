#pragma once

// Keeps local parties supplied with the checkpoints that commands name.

#include <filesystem>
#include <string>

#include "client/parties.h"

namespace tercet {

/// Shares the checkpoint at `path`, unless the parties hold a sound sharing of it for `protocol`. Sharings of
/// its earlier states pass their policy on, and are removed unless a collection uses them. Returns its name
/// at the parties, which it notes in their `folder`.
std::string share_locally(Cluster& cluster, const std::filesystem::path& path, const ModelCard& card,
                          Protocol protocol, WeightKind kind, const std::filesystem::path& folder,
                          const Reporter& reporter);

/// Notes that the model called `name` came from `checkpoint`, for restore_local_model().
void remember_checkpoint(const Parties& parties, const std::string& name, const std::string& checkpoint,
                         const Reporter& reporter);

/// Shares a collection's model again if it is gone, damaged or not for `protocol`. Throws bad_input if its
/// checkpoint has changed.
void restore_local_model(Parties& parties, const std::string& name, Protocol protocol,
                         const Reporter& reporter);

}  // namespace tercet
