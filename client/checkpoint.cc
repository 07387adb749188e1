#include "client/checkpoint.h"

#include "models/hub.h"

namespace tercet {

std::filesystem::path find_checkpoint(const std::string& checkpoint, const Reporter& reporter, Fetch fetch) {
  const auto progress = [&](const std::string& file, std::uint64_t done, std::uint64_t total) {
    reporter.progress({"downloading " + file, done, total});
  };
  std::filesystem::path path = resolve_model(checkpoint, {.weights = false, .progress = progress});
  if (fetch == Fetch::tokenizer) return path;
  // A model that cannot be run is refused before gigabytes of it are downloaded.
  check_supported(path);
  return resolve_model(checkpoint, {.progress = progress});
}

Model load_with_plan(const std::filesystem::path& path, const Reporter& reporter) {
  Model model = load_model(path);
  reporter.notice("proving the number plan from the weights");
  prove_plan(model);
  return model;
}

std::uint64_t upload_model(Cluster& cluster, const std::string& name, const Model& model,
                           const Reporter& reporter, const std::vector<Protocol>& protocols) {
  return cluster.share_model(
      name, model,
      [&](std::uint64_t done, std::uint64_t total) {
        reporter.progress({"sharing the model", done, total});
      },
      protocols);
}

}  // namespace tercet
