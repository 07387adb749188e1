#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace tercet {

/// One model's part of the cache that Hugging Face's own tools use:
///
///     models--OWNER--NAME/refs/main                the commit last seen
///                         blobs/ETAG               contents
///                         snapshots/COMMIT/FILE    a link to a blob
///                         .no_exist/COMMIT/FILE    marks a file that the commit lacks
///                         trees/COMMIT.json        all the commit's files
///     .locks/models--OWNER--NAME/ETAG.lock         held while a blob is written
///
/// Methods that write throw std::filesystem::filesystem_error or bad_input.
class HubCache {
 public:
  HubCache(const std::filesystem::path& root, std::string id);

  [[nodiscard]] std::optional<std::string> main_commit() const;
  void set_main_commit(const std::string& commit) const;

  [[nodiscard]] std::filesystem::path snapshot(const std::string& commit) const;
  [[nodiscard]] bool holds(const std::string& commit, const std::string& file) const;

  /// Whether the commit has `file`, cached or not. Empty where only the hub can tell.
  [[nodiscard]] std::optional<bool> published(const std::string& commit, const std::string& file) const;

  /// All the commit's files, if the hub has listed them.
  [[nodiscard]] std::optional<std::set<std::string>> listed(const std::string& commit) const;

  /// These keep what the hub has said, if the cache is writable. `files` is as a list of files has it.
  void mark(const std::string& commit, const std::string& file, bool missing) const;
  void keep_list(const std::string& commit, const nlohmann::json& files) const;

  /// Both create the folder above the path.
  [[nodiscard]] std::filesystem::path blob(const std::string& etag) const;
  [[nodiscard]] std::filesystem::path lock_file(const std::string& etag) const;

  void link(const std::string& commit, const std::string& file, const std::string& etag) const;

 private:
  /// False for a cache that exists and cannot be changed, such as one mounted read-only.
  [[nodiscard]] bool writable() const;

  void replace(const std::filesystem::path& file, const std::string& content) const;

  std::filesystem::path folder_;
};

/// Whether `text` is `digits` lower-case hexadecimal digits: 40 for a commit, 64 for a SHA-256.
bool is_hash(std::string_view text, std::size_t digits);

}  // namespace tercet
