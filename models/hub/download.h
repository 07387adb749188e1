#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "models/hub/cache.h"
#include "models/hub/http.h"
#include "models/hub/hub.h"

namespace tercet {

/// Brings files of one of a model's commits into the cache. Every failure is bad_input.
class HubDownloader {
 public:
  /// Asks the hub for the commit that `revision` names, and throws if it cannot be reached or has no such
  /// model.
  HubDownloader(const HubSettings& settings, std::string id, std::string revision, HubOptions options);

  [[nodiscard]] const std::string& commit() const { return commit_; }

  /// Whether the commit has `file`, without downloading it.
  bool published(const std::string& file);

  /// The commit's files, from the hub's API. If it gives none, the message says `trouble` first.
  const std::set<std::string>& list(const std::string& trouble);

  /// Sees the start of a file that will have `size` bytes, until it returns true. If it throws, what has
  /// arrived is discarded.
  using Preview = std::function<bool(const std::filesystem::path& start, std::uint64_t size)>;

  /// Makes sure that the snapshot has `file`. False if the commit lacks it.
  bool fetch(const std::string& file, const Preview& preview = nullptr);

 private:
  struct RemoteFile {
    std::string name;
    std::string etag;
    std::uint64_t size = 0;
  };

  [[nodiscard]] std::string path_of(const std::string& file) const;
  HttpResponse with_retries(const std::function<HttpResponse()>& request) const;
  void pause(const HttpResponse& response, int attempt) const;
  HttpResponse head(const std::string& file);

  std::optional<RemoteFile> describe(const std::string& file);
  void download(const RemoteFile& file, const std::filesystem::path& destination, const Preview& preview);

  HubConnection connection_;
  HubCache cache_;
  std::string id_;
  HubOptions options_;
  std::string commit_;
  std::string known_file_;  ///< One that the commit has, or empty.
  std::optional<std::set<std::string>> list_;
};

}  // namespace tercet
