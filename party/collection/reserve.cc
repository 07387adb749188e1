#include "party/collection/reserve.h"

#include <fcntl.h>

#include <algorithm>
#include <system_error>

#include "core/descriptor.h"
#include "core/error.h"
#include "privacy/ledger/database.h"

namespace tercet::collection {
namespace {

namespace fs = std::filesystem;

/// Twice the largest row, which is a stored answer with a count for each token of a large vocabulary.
constexpr std::uint64_t kMostBytes = 8 << 20;

}  // namespace

Reserve::Reserve(fs::path database)
    : database_(std::move(database)), file_(fs::path(database_).replace_extension("reserve")) {}

int Reserve::hold(std::uint64_t coming_bytes) const {
  std::error_code error;
  const std::uint64_t stored = fs::file_size(database_, error);
  if (error) return error.value();
  // A journal has each page once at most.
  const auto bytes = static_cast<off_t>(std::min(kMostBytes, stored + coming_bytes));
  const Descriptor file(open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return errno;
  if (lseek(file.get(), 0, SEEK_END) > bytes && ftruncate(file.get(), bytes) != 0) return errno;
  return posix_fallocate(file.get(), 0, bytes);
}

void Reserve::fit() {
  const std::lock_guard lock(mutex_);
  static_cast<void>(hold(0));
}

void Reserve::keep_during(std::uint64_t bytes, const std::function<void()>& grow) {
  const std::lock_guard lock(mutex_);
  if (const int cause = hold(bytes); cause != 0) {
    throw privacy::NoRoom(ErrorKind::unavailable,
                          concat("cannot use ", file_.string(), ": ", std::generic_category().message(cause),
                                 ". Make room on its disk, or delete a collection."));
  }
  grow();
}

void Reserve::lend_to(const std::function<void()>& work) {
  const std::lock_guard lock(mutex_);
  try {
    return work();
  } catch (const privacy::NoRoom&) {
    std::error_code ignored;
    fs::resize_file(file_, 0, ignored);
  }
  try {
    work();
  } catch (...) {
    fit();
    throw;
  }
  fit();
}

}  // namespace tercet::collection
