#include "models/hub/cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "models/checked_json.h"
#include "models/checkpoint/open_file.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

fs::path with_parents(fs::path path) {
  fs::create_directories(path.parent_path());
  return path;
}

}  // namespace

bool is_hash(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

HubCache::HubCache(const fs::path& root, std::string id) {
  if (const std::size_t slash = id.find('/'); slash != std::string::npos) id.replace(slash, 1, "--");
  folder_ = root / ("models--" + id);
}

std::optional<std::string> HubCache::main_commit() const {
  std::string commit;
  std::ifstream(folder_ / "refs/main") >> commit;
  return is_hash(commit, 40) ? std::optional(commit) : std::nullopt;
}

void HubCache::set_main_commit(const std::string& commit) const {
  if (main_commit() != commit) replace(folder_ / "refs/main", commit);
}

void HubCache::replace(const fs::path& file, const std::string& content) const {
  const OpenFile lock(lock_file("main"), O_RDWR | O_CREAT);
  lock.lock();
  const OpenFile draft(blob("main.incomplete"), O_WRONLY | O_CREAT | O_TRUNC);
  draft.write(std::as_bytes(std::span(content)));
  fs::rename(draft.path(), with_parents(file));
}

fs::path HubCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

bool HubCache::holds(const std::string& commit, const std::string& file) const {
  return is_file(snapshot(commit) / file);
}

std::optional<bool> HubCache::published(const std::string& commit, const std::string& file) const {
  if (holds(commit, file)) return true;
  if (const auto files = listed(commit)) return files->contains(file);
  return is_file(folder_ / ".no_exist" / commit / file) ? std::optional(false) : std::nullopt;
}

std::optional<std::set<std::string>> HubCache::listed(const std::string& commit) const try {
  nlohmann::json tree = read_checked_json(folder_ / "trees" / (commit + ".json"));
  if (!tree.contains("files") || tree["format_version"] != 1) return std::nullopt;
  std::set<std::string> names;
  for (const auto& [name, description] : tree["files"].items()) names.insert(name);
  return names;
} catch (const Error&) {
  return std::nullopt;  // A list that is absent, damaged, or in a later format only costs a request.
}

void HubCache::mark(const std::string& commit, const std::string& file, bool missing) const {
  if (!writable()) return;
  const fs::path path = folder_ / ".no_exist" / commit / file;
  if (missing) {
    const OpenFile mark(with_parents(path), O_WRONLY | O_CREAT);
  } else {
    fs::remove(path);
  }
}

void HubCache::keep_list(const std::string& commit, const nlohmann::json& files) const {
  if (!writable()) return;
  replace(folder_ / "trees" / (commit + ".json"),
          nlohmann::json{{"format_version", 1}, {"files", files}}.dump());
}

fs::path HubCache::blob(const std::string& etag) const {
  return with_parents(folder_ / "blobs" / etag);
}

fs::path HubCache::lock_file(const std::string& etag) const {
  return with_parents(folder_.parent_path() / ".locks" / folder_.filename() / (etag + ".lock"));
}

void HubCache::link(const std::string& commit, const std::string& file, const std::string& etag) const {
  if (holds(commit, file)) return;
  const fs::path link = with_parents(snapshot(commit) / file);
  fs::remove(link);  // It may point at a blob that is gone.
  std::error_code error;
  fs::create_symlink(blob(etag).lexically_relative(link.parent_path()), link, error);
  // On a file system without links, the snapshot holds the file itself.
  if (error && !holds(commit, file)) fs::rename(blob(etag), link);
}

bool HubCache::writable() const {
  return access(folder_.c_str(), F_OK) != 0 || access(folder_.c_str(), W_OK) == 0;
}

}  // namespace tercet
