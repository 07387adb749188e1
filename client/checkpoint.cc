#include "client/checkpoint.h"

#include "models/hub/hub.h"
#include "models/loading/checkpoint_config.h"
#include "models/tokenizer/gguf_tokenizer.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

std::filesystem::path find_checkpoint(const std::string& checkpoint, const Reporter& reporter, Fetch fetch) {
  const auto progress = [&](const std::string& file, std::uint64_t done, std::uint64_t total) {
    reporter.progress({"downloading " + file, done, total});
  };
  // A model that cannot be run is refused before gigabytes of it are downloaded.
  const auto check = [](const std::filesystem::path& folder) {
    check_supported(folder);
    const Tokenizer tokenizer(read_tokenizer_files(folder));
  };
  const auto check_gguf = [&](const Gguf& header) {
    if (fetch == Fetch::everything) check_gguf_architecture(header);
    const Tokenizer tokenizer(read_gguf_tokenizer(header));
  };
  return resolve_model(checkpoint, {.weights = fetch == Fetch::everything,
                                    .progress = progress,
                                    .notice = [&](const std::string& text) { reporter.notice(text); },
                                    .before_weights = check,
                                    .before_tensors = check_gguf});
}

Model load_with_plan(const std::filesystem::path& path, const Reporter& reporter, WeightKind kind) {
  Model model = load_model(path);
  reporter.notice("proving the number plan from the weights");
  prove_plan(model, kind);
  return model;
}

std::uint64_t upload_model(Cluster& cluster, const std::string& name, const Model& model,
                           const Reporter& reporter, const std::vector<Protocol>& protocols,
                           const UploadOptions& options) {
  return cluster.share_model(
      name, model,
      [&](std::uint64_t done, std::uint64_t total) {
        reporter.progress({"sharing the model", done, total});
      },
      protocols, options);
}

}  // namespace tercet
