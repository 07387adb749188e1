#include "models/checkpoint/open_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/error.h"

namespace tercet {

OpenFile::OpenFile(std::filesystem::path path, int flags)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) failed("open");
}

OpenFile::~OpenFile() {
  close(descriptor_);
}

std::uint64_t OpenFile::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) failed("read");
  return status.st_size;
}

void OpenFile::read_at(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) failed("read");
    if (count == 0) fail(ErrorKind::bad_input, path_.string(), " became shorter while it was being read.");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void OpenFile::write(std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) failed("write");
    bytes = bytes.subspan(count);
  }
}

void OpenFile::clear() const {
  if (ftruncate(descriptor_, 0) != 0) failed("write");
}

void OpenFile::sync() const {
  if (fsync(descriptor_) != 0) failed("write");
}

void OpenFile::lock() const {
  while (flock(descriptor_, LOCK_EX) != 0) {
    if (errno != EINTR) failed("lock");
  }
}

void OpenFile::failed(const char* action) const {
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorKind::bad_input, "cannot ", action, " ", path_.string(), ": ", cause);
}

}  // namespace tercet
