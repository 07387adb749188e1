#include "party/store.h"

#include <fcntl.h>

#include <algorithm>

#include "core/error.h"
#include "party/disk.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr const char* kExtension = ".shares";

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
    if (entry.path().extension() != kExtension) continue;
    std::string name = entry.path().stem();
    std::replace(name.begin(), name.end(), '+', '/');
    names.insert(std::move(name));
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
         header.scheme(), " share of \"", header.name(), "\". Delete it and share the model again.");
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
}

bool Store::remove(const std::string& name) {
  const fs::path path = path_of(name);
  const std::lock_guard lock(mutex_);
  const Descriptor folder = lock_path(folder_);
  const bool on_disk = unlink(path.c_str()) == 0;
  if (on_disk ? fsync(folder.get()) != 0 : errno != ENOENT) {
    fail(ErrorKind::internal, "cannot remove ", path.string(), ": ", system_reason());
  }
  return open_.erase(name) != 0 || on_disk;
}

}  // namespace tercet
