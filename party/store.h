#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "party/share_file.h"

namespace tercet {

/// A party's share files, by model name. One file has all of a model's schemes, so that they are replaced
/// together. The folder is named after the first scheme. Thread-safe.
///
/// Several processes may use one folder, as the parties of concurrent `--local` commands do. Each keeps
/// the file that it first saw under a name, so that one command cannot change a model under another.
class Store {
 public:
  /// Makes the folder if need be, and removes what interrupted uploads left.
  Store(const std::filesystem::path& data_folder, int party);

  [[nodiscard]] std::set<std::string> names() const;

  /// Null if there is no such model. Throws if its file is damaged, or is another party's.
  [[nodiscard]] std::shared_ptr<const ShareFile> find(const std::string& name);

  /// Makes the next find() look at the disk again, where an operator may have repaired something.
  void close(const std::string& name);

  /// Throws bad_input unless the header is fit for this party to store.
  [[nodiscard]] std::unique_ptr<ShareDraft> begin(const v1::ModelHeader& header) const;
  void commit(ShareDraft& draft);

  /// Returns whether the model was there.
  bool remove(const std::string& name);

 private:
  [[nodiscard]] std::filesystem::path path_of(std::string name) const;

  const std::filesystem::path folder_;
  const unsigned party_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const ShareFile>> open_;
};

}  // namespace tercet
