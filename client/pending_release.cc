#include "client/pending_release.h"

#include "client/local_cluster.h"
#include "core/digest.h"
#include "party/disk.h"
#include "party/wire.h"

namespace tercet {

namespace fs = std::filesystem;

PendingRelease::PendingRelease(const std::string& release, std::string request_id)
    : request_id_(std::move(request_id)) {
  const bool is_drawn = request_id_.empty();
  if (is_drawn) request_id_ = "drawn-" + random_id();
  try {
    const fs::path folder = tercet_home() / "releases";
    const std::string prefix = to_hex(Sha256().add(release).finish()) + '-';
    if (!is_drawn) {
      if (request_id_.find('/') == std::string::npos) file_ = folder / (prefix + request_id_);
      return;
    }
    make_private_folder(folder);
    const Descriptor folder_lock = lock_path(folder);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const std::string name = entry.path().filename();
      if (!name.starts_with(prefix) || !is_abandoned(entry)) continue;
      request_id_ = name.substr(prefix.size());
      is_resumed_ = true;
      break;
    }
    file_ = folder / (prefix + request_id_);
    if (!is_resumed_) create_file(file_, 0600);
    lock_ = lock_path(file_);
  } catch (const std::runtime_error&) {
    // Without a home to write to, there is still the id that an error names.
    file_.clear();
  }
}

void PendingRelease::forget() const {
  std::error_code ignored;
  if (!file_.empty()) fs::remove(file_, ignored);
}

}  // namespace tercet
