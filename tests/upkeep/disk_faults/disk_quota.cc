// Preloaded into a party, to give its data folder a small disk. The file `quota` beside the folder has its
// size, and the file `free` the room that statvfs reports.

#include <dlfcn.h>
#include <sys/statvfs.h>
#include <sys/types.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>

namespace {

namespace fs = std::filesystem;

bool has_room(int descriptor, std::uintmax_t end) {
  std::error_code error;
  const fs::path file = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), error);
  std::uintmax_t quota = 0;
  if (!(std::ifstream(file.parent_path().parent_path() / "quota") >> quota)) return true;
  if (end <= fs::file_size(file, error)) return true;
  for (const fs::directory_entry& other : fs::directory_iterator(file.parent_path())) {
    const std::uintmax_t size = other.file_size(error);
    if (!error && other.path() != file) end += size;
  }
  return end <= quota;
}

}  // namespace

extern "C" {

ssize_t pwrite64(int file, const void* bytes, size_t size, off64_t offset) {
  if (has_room(file, offset + size))
    return reinterpret_cast<decltype(&pwrite64)>(dlsym(RTLD_NEXT, "pwrite64"))(file, bytes, size, offset);
  errno = ENOSPC;
  return -1;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's names are reserved.
int statvfs(const char* path, struct statvfs* disk) {
  const int result =
      reinterpret_cast<int (*)(const char*, struct statvfs*)>(dlsym(RTLD_NEXT, "statvfs"))(path, disk);
  const fs::path data = fs::is_directory(path) ? fs::path(path) : fs::path(path).parent_path();
  if (std::uintmax_t bytes = 0; std::ifstream(data.parent_path() / "free") >> bytes)
    disk->f_bavail = bytes / disk->f_frsize;
  return result;
}

int posix_fallocate(int file, off_t offset, off_t size) {
  if (!has_room(file, offset + size)) return ENOSPC;
  return reinterpret_cast<decltype(&posix_fallocate)>(dlsym(RTLD_NEXT, "posix_fallocate"))(file, offset,
                                                                                           size);
}
}
