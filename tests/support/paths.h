#pragma once

#include <filesystem>

namespace tercet::test {

/// The checkout. TERCET_SOURCE_DIR overrides it, for test programs run on another machine.
std::filesystem::path source_folder();

/// The public test data beside the checkout. Tests skip, with a reason, where it is absent.
std::filesystem::path data_folder();

/// The folder with `tercet` and `mpc-party`.
std::filesystem::path bin_folder();

/// Whether long runs were asked for (`scripts/test.sh --full` sets TERCET_FULL).
bool full_run();

/// A new, empty folder that is removed with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Writes a file inside the folder, with any folders above it, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tercet::test
