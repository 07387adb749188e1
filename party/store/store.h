#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "party/store/settlement.h"
#include "party/store/share_file.h"

namespace tercet {

/// A party's share files, by model name. One file has all of a model's schemes, so that they are replaced
/// together. The folder is named after the first scheme. Thread-safe.
///
/// Several processes may use one folder, as the parties of concurrent `--local` commands do. Each keeps
/// the file that it first saw under a name, so that one command cannot change a model under another.
class Store {
 public:
  /// Makes the folder if need be, and removes what interrupted uploads left, except what they had staged.
  Store(const std::filesystem::path& data_folder, int party);

  [[nodiscard]] std::set<std::string> names() const;

  /// Null if there is no such model. Throws if its file is damaged, or is another party's.
  [[nodiscard]] std::shared_ptr<const ShareFile> find(const std::string& name);

  /// Makes the next find() look at the disk again, where an operator may have repaired something.
  void close(const std::string& name);

  /// Throws bad_input unless the header is fit for this party to store.
  [[nodiscard]] std::unique_ptr<ShareDraft> begin(const v1::ModelHeader& header) const;

  /// It takes the place of what is staged under that name too.
  void commit(ShareDraft& draft);

  /// The models for which an interrupted change left a staged file.
  [[nodiscard]] std::set<std::string> unsettled() const;

  /// What is on the disk, whatever this process has open.
  [[nodiscard]] Standing standing(const std::string& name) const;
  void carry_out(const std::string& name, const Verdict& verdict);

  /// Returns whether the model was there.
  bool remove(const std::string& name);

 private:
  /// A draft, staged or not.
  struct Pending {
    std::filesystem::path path;
    std::string name;
    std::string sharing;
    bool staged = false;
    bool abandoned = false;
  };

  // The caller of these two holds the folder's lock.
  [[nodiscard]] std::vector<Pending> pending() const;
  void drop_abandoned(const std::string& name) const;

  [[nodiscard]] std::filesystem::path path_of(std::string name) const;

  const std::filesystem::path folder_;
  const unsigned party_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const ShareFile>> open_;
};

}  // namespace tercet
