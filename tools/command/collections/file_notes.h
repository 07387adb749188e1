#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tools/command/jobs/source.h"

namespace tercet {

/// Whether an id has the form of those that records without any are given.
bool looks_derived(const std::string& id);

/// The ids of the records that each file has added to a collection, so that withdrawing a file finds the rows
/// that it no longer has. All pipes count as one file without a path. Arguments and records with ids of their
/// own count as another.
class FileNotes {
 public:
  /// `folder` is for one contributor and one collection. The file is that of `source`, with its columns.
  FileNotes(std::filesystem::path folder, const Source& source);

  /// Safe on the disk when it returns.
  void add(const std::vector<std::string>& ids) const;

  struct Withdrawal {
    std::set<std::string> ids;  ///< All that the file has ever added, but for `kept`.
    std::map<std::string, std::string>
        shared;  ///< Those of `ids` that another file has added too, with its path.
    std::map<std::string, std::string> kept;  ///< The same for rows that this file no longer has.
    std::set<std::string> unmatched;          ///< Records of unknown origin, which may be this file's.
  };

  /// Of the contributor's `held` ids. `current` are those of the rows that the file has now.
  [[nodiscard]] Withdrawal plan(const std::set<std::string>& held,
                                const std::set<std::string>& current) const;

  /// For when the file has been withdrawn. It needs no room on the disk.
  void forget() const;

 private:
  [[nodiscard]] bool is_own(const std::string& name) const;

  std::filesystem::path folder_;
  std::string path_;  ///< With links resolved.
  /// A hash for that path, and one for the path as it was given if that differs. Empty without a path.
  std::vector<std::string> hashes_;
  std::string name_;  ///< Of its notes, each of which has a dash and a number after it.
};

}  // namespace tercet
