#pragma once

#include <filesystem>
#include <string>

#include "client/cluster/cluster.h"
#include "client/reporter.h"
#include "models/model.h"

namespace tercet {

enum class Fetch { everything, tokenizer };

/// The folder or GGUF file of a checkpoint, downloaded first if `checkpoint` is an id that the cache lacks.
std::filesystem::path find_checkpoint(const std::string& checkpoint, const Reporter& reporter,
                                      Fetch fetch = Fetch::everything);

/// The weights at `path`, with their plan proven.
Model load_with_plan(const std::filesystem::path& path, const Reporter& reporter,
                     WeightKind kind = WeightKind::secret);

/// Shares `model`, reporting progress, and returns the bytes uploaded.
std::uint64_t upload_model(Cluster& cluster, const std::string& name, const Model& model,
                           const Reporter& reporter,
                           const std::vector<Protocol>& protocols = {Protocol::masked},
                           const UploadOptions& options = {});

}  // namespace tercet
