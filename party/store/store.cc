#include "party/store/store.h"

#include <fcntl.h>

#include <algorithm>

#include "core/disk.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtension = ".shares";

std::string name_of(std::string stem) {
  std::replace(stem.begin(), stem.end(), '+', '/');
  return stem;
}

}  // namespace

Store::Store(const fs::path& data_folder, int party)
    : folder_(data_folder / kReplicatedScheme), party_(party) {
  make_private_folder(data_folder);
  make_private_folder(folder_);
  const Descriptor lock = lock_path(folder_);
  remove_abandoned(folder_, ShareDraft::kPrefix);
}

fs::path Store::path_of(std::string name) const {
  check_model_name(name);
  std::replace(name.begin(), name.end(), '/', '+');
  return folder_ / (name + kExtension);
}

std::set<std::string> Store::names() const {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string stem = entry.path().stem();
    if (entry.path().extension() == kExtension && !stem.starts_with('.')) names.insert(name_of(stem));
  }
  const std::lock_guard lock(mutex_);
  for (const auto& [name, file] : open_) names.insert(name);
  return names;
}

std::shared_ptr<const ShareFile> Store::find(const std::string& name) {
  const fs::path path = path_of(name);
  const std::lock_guard lock(mutex_);
  if (const auto found = open_.find(name); found != open_.end()) return found->second;

  Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!descriptor && errno == ENOENT) return nullptr;
  const auto file = std::make_shared<const ShareFile>(std::move(descriptor), path);
  const v1::ModelHeader& header = file->header();
  if (header.party() != party_ || header.name() != name) {
    fail(ErrorKind::internal, path.string(), " does not belong here: it is party ", header.party(), "'s ",
         header.scheme(), " share of \"", header.name(),
         "\". Rebuild it with `tercet cluster recover`, or share the model again.");
  }
  try {
    read_protocols(header);
  } catch (const Error& error) {
    fail(ErrorKind::internal, path.string(), " cannot be used: ", error.what(),
         ". Upgrade Tercet, or share the model again.");
  }
  return open_[name] = file;
}

void Store::close(const std::string& name) {
  const std::lock_guard lock(mutex_);
  open_.erase(name);
}

std::unique_ptr<ShareDraft> Store::begin(const v1::ModelHeader& header) const {
  check_id(header.sharing());
  read_protocols(header);
  if (header.party() != party_) fail(ErrorKind::bad_input, "it was sent the share of party ", header.party());
  return std::make_unique<ShareDraft>(path_of(header.name()), header);
}

void Store::commit(ShareDraft& draft) {
  const std::lock_guard lock(mutex_);
  const auto file = std::make_shared<const ShareFile>(draft.commit());
  open_[file->header().name()] = file;
  const Descriptor folder = lock_path(folder_);
  drop_abandoned(file->header().name());
}

std::vector<Store::Pending> Store::pending() const {
  constexpr std::size_t kIdDigits = 32;
  std::vector<Pending> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string file = entry.path().filename();
    for (const std::string_view prefix : {ShareDraft::kPrefix, ShareDraft::kStagedPrefix}) {
      if (!file.starts_with(prefix) || file.size() <= prefix.size() + kIdDigits) continue;
      found.push_back({.path = entry.path(),
                       .name = name_of(file.substr(prefix.size() + kIdDigits + 1)),
                       .sharing = file.substr(prefix.size(), kIdDigits),
                       .staged = prefix == ShareDraft::kStagedPrefix,
                       .abandoned = is_abandoned(entry.path())});
    }
  }
  return found;
}

void Store::drop_abandoned(const std::string& name) const {
  std::error_code ignored;
  for (const Pending& each : pending()) {
    if (each.name == name && each.abandoned) fs::remove(each.path, ignored);
  }
}

std::set<std::string> Store::unsettled() const {
  const Descriptor folder = lock_path(folder_);
  std::set<std::string> names;
  for (const Pending& each : pending()) {
    if (each.staged && each.abandoned) names.insert(each.name);
  }
  return names;
}

Standing Store::standing(const std::string& name) const {
  const fs::path path = path_of(name);
  const Descriptor folder = lock_path(folder_);
  Standing standing;
  for (const Pending& each : pending()) {
    if (each.name != name) continue;
    standing.busy = standing.busy || !each.abandoned;
    if (each.staged) standing.staged.push_back(each.sharing);
  }
  try {
    standing.current =
        ShareFile(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path).header().sharing();
  } catch (const Error&) {
    standing.current.clear();  // It is missing or damaged.
  }
  return standing;
}

void Store::carry_out(const std::string& name, const Verdict& verdict) {
  const std::lock_guard lock(mutex_);
  const Descriptor folder = lock_path(folder_);
  std::error_code ignored;
  for (const Pending& each : pending()) {
    if (each.name != name || !each.staged || !each.abandoned) continue;
    if (each.sharing == verdict.apply) {
      rename_durably(folder, each.path, path_of(name));
      open_.erase(name);
    } else if (verdict.apply || std::ranges::count(verdict.drop, each.sharing) > 0) {
      fs::remove(each.path, ignored);
    }
  }
}

bool Store::remove(const std::string& name) {
  const fs::path path = path_of(name);
  const std::lock_guard lock(mutex_);
  const Descriptor folder = lock_path(folder_);
  drop_abandoned(name);
  const bool on_disk = unlink(path.c_str()) == 0;
  if (on_disk ? fsync(folder.get()) != 0 : errno != ENOENT) {
    fail(ErrorKind::internal, "cannot remove ", path.string(), ": ", system_reason());
  }
  return open_.erase(name) != 0 || on_disk;
}

}  // namespace tercet
