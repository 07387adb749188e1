#include "client/checkpoint.h"

#include "models/hub.h"

namespace tercet {

std::filesystem::path find_checkpoint(const std::string& checkpoint, const Reporter& reporter, Fetch fetch) {
  const auto progress = [&](const std::string& file, std::uint64_t done, std::uint64_t total) {
    reporter.progress({"downloading " + file, done, total});
  };
  std::filesystem::path folder = resolve_model(checkpoint, {.weights = false, .progress = progress});
  if (fetch == Fetch::tokenizer) return folder;
  // A model that cannot be run is refused before gigabytes of it are downloaded.
  check_supported(folder);
  return resolve_model(checkpoint, {.progress = progress});
}

ModelCard read_checked_card(const std::filesystem::path& folder) {
  return read_card(folder);
}

Model load_with_plan(const std::filesystem::path& folder, const Reporter& reporter) {
  Model model = load_model(folder);
  reporter.notice("proving the number plan from the weights");
  prove_plan(model);
  return model;
}

std::uint64_t upload_model(Cluster& cluster, const std::string& name, const Model& model,
                           const Reporter& reporter) {
  return cluster.share_model(name, model, [&](std::uint64_t done, std::uint64_t total) {
    reporter.progress({"sharing the model", done, total});
  });
}

}  // namespace tercet
