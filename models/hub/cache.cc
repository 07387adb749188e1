#include "models/hub/cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>

#include "models/checked_json.h"
#include "models/open_file.h"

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
  const OpenFile lock(lock_file("main"), O_RDWR | O_CREAT);
  lock.lock();
  if (main_commit() == commit) return;
  const OpenFile file(blob("main.incomplete"), O_WRONLY | O_CREAT | O_TRUNC);
  file.write(std::as_bytes(std::span(commit)));
  fs::rename(file.path(), with_parents(folder_ / "refs/main"));
}

fs::path HubCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

bool HubCache::holds(const std::string& commit, const std::string& file) const {
  return is_file(snapshot(commit) / file);
}

std::optional<bool> HubCache::published(const std::string& commit, const std::string& file) const {
  if (holds(commit, file)) return true;
  if (is_file(folder_ / ".no_exist" / commit / file)) return false;
  const fs::path listing = folder_ / "trees" / (commit + ".json");
  if (!is_file(listing)) return std::nullopt;
  // A listing that is damaged, or in a later format, only costs a request.
  nlohmann::json tree;
  try {
    tree = read_checked_json(listing);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (!tree.contains("format_version") || tree["format_version"] != 1 || !tree.contains("files")) {
    return std::nullopt;
  }
  return tree["files"].contains(file);
}

void HubCache::mark_missing(const std::string& commit, const std::string& file) const {
  const OpenFile mark(with_parents(folder_ / ".no_exist" / commit / file), O_WRONLY | O_CREAT);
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
