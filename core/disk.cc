#include "core/disk.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>

#include "core/error.h"

namespace tercet {

namespace fs = std::filesystem;

void make_private_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) fail(ErrorKind::bad_input, "cannot make the folder ", folder.string(), ": ", error.message());
}

Descriptor create_file(const fs::path& path, int mode) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) fail(ErrorKind::bad_input, "cannot create ", path.string(), ": ", system_reason());
  return file;
}

void write_all(const Descriptor& file, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      fail(ErrorKind::internal, "cannot write ", path.string(), ": ", system_reason());
    }
  }
}

void rename_durably(const Descriptor& folder, const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0 || fsync(folder.get()) != 0) {
    fail(ErrorKind::internal, "cannot write ", to.string(), ": ", system_reason());
  }
}

Descriptor lock_path(const fs::path& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  while (!file || flock(file.get(), LOCK_EX) != 0) {
    if (!file || errno != EINTR)
      fail(ErrorKind::internal, "cannot lock ", path.string(), ": ", system_reason());
  }
  return file;
}

bool is_abandoned(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && flock(file.get(), LOCK_EX | LOCK_NB) == 0;
}

void remove_abandoned(const fs::path& folder, std::string_view prefix) {
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with(prefix)) continue;
    std::error_code ignored;
    if (is_abandoned(entry.path())) fs::remove_all(entry.path(), ignored);
  }
}

ScratchFolder::ScratchFolder(const fs::path& parent, std::string_view prefix, std::string_view cure) {
  make_private_folder(parent);
  const Descriptor parent_lock = lock_path(parent);
  remove_abandoned(parent, prefix);
  std::string name = parent / concat(prefix, "XXXXXX");
  if (mkdtemp(name.data()) == nullptr) {
    fail(ErrorKind::bad_input, "cannot make a folder in ", parent.string(), ": ", system_reason(), cure);
  }
  path_ = name;
  lock_ = lock_path(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace tercet
