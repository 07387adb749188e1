#include "client/pending_release.h"

#include "client/local_cluster.h"
#include "core/digest.h"
#include "party/disk.h"
#include "party/wire.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

fs::path pending_folder() {
  return tercet_home() / "releases";
}

std::string prefix_of(const std::string& release) {
  return to_hex(Sha256().add(release).finish()) + '-';
}

/// An id that no running call holds, or nothing.
std::string left_id(const fs::path& folder, const std::string& prefix) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && is_abandoned(entry)) return name.substr(prefix.size());
  }
  return {};
}

}  // namespace

PendingRelease::PendingRelease(const std::string& release, std::string request_id)
    : request_id_(std::move(request_id)) {
  const bool is_drawn = request_id_.empty();
  if (is_drawn) request_id_ = "drawn-" + random_id();
  try {
    const fs::path folder = pending_folder();
    const std::string prefix = prefix_of(release);
    if (!is_drawn) {
      if (request_id_.find('/') == std::string::npos) file_ = folder / (prefix + request_id_);
      return;
    }
    make_private_folder(folder);
    const Descriptor folder_lock = lock_path(folder);
    const std::string left = left_id(folder, prefix);
    is_resumed_ = !left.empty();
    is_disposable_ = !is_resumed_;
    if (is_resumed_) request_id_ = left;
    file_ = folder / (prefix + request_id_);
    if (!is_resumed_) create_file(file_, 0600);
    lock_ = lock_path(file_);
  } catch (const std::runtime_error&) {
    // Without a home to write to, there is still the id that an error names.
    file_.clear();
  }
}

PendingRelease::~PendingRelease() {
  if (is_disposable_ && !may_be_charged_) forget();
}

bool PendingRelease::is_left(const std::string& release) try {
  const Descriptor folder_lock = lock_path(pending_folder());
  return !left_id(pending_folder(), prefix_of(release)).empty();
} catch (const std::runtime_error&) {
  return false;
}

void PendingRelease::forget() const {
  std::error_code ignored;
  if (!file_.empty()) fs::remove(file_, ignored);
}

}  // namespace tercet
