#include "client/privacy/pending_release.h"

#include <fcntl.h>

#include <cstring>

#include "api/wire.h"
#include "client/cluster/local_cluster.h"
#include "core/digest.h"
#include "core/disk.h"
#include "privacy/kept_answers.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

std::string prefix_of(const std::string& release) {
  return to_hex(Sha256().add(release).finish()) + '-';
}

bool is_old(const fs::path& note) {
  std::error_code gone;
  return fs::last_write_time(note, gone) < fs::file_time_type::clock::now() - privacy::kAnswersLife;
}

/// Locks the byte of `locks` that stands for `note`, unless another call has. So one descriptor holds any
/// number of notes.
bool hold(const Descriptor& locks, const fs::path& note) {
  std::uint64_t word = 0;
  std::memcpy(&word, Sha256().add(note.filename().string()).finish().data(), sizeof word);
  struct flock byte = {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(word >> 2), .l_len = 1};
  return fcntl(locks.get(), F_OFD_SETLK, &byte) == 0;
}

}  // namespace

PendingRelease::~PendingRelease() {
  std::error_code ignored;
  if (is_disposable_ && !may_be_charged_) fs::remove(notes_.back(), ignored);
}

fs::path PendingRelease::folder() const {
  return tercet_home() / (kind_ == Kind::release ? "releases" : "noised");
}

void PendingRelease::begin() {
  request_id_ = "drawn-" + random_id();
  is_disposable_ = is_resumed_ = may_be_charged_ = false;
}

void PendingRelease::adopt(const std::string& release, std::string request_id) {
  request_id_ = std::move(request_id);
  try {
    if (request_id_.find('/') == std::string::npos)
      notes_.push_back(folder() / (prefix_of(release) + request_id_));
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): without a home there is no note.
  }
}

std::string PendingRelease::take_left(const std::string& release) {
  make_private_folder(folder());
  if (!locks_) locks_ = Descriptor(open((folder() += ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  const std::string prefix = prefix_of(release);
  // Nobody is told a noised request's id, so an old one is of no use.
  const bool sweeps = kind_ == Kind::noised && !std::exchange(has_swept_, true);
  for (const fs::path& note : fs::directory_iterator(folder())) {
    const std::string name = note.filename();
    if (!name.starts_with(prefix)) {
      if (sweeps && is_old(note)) fs::remove(note);
    } else if (hold(locks_, note) && fs::exists(note)) {
      if (!is_old(note)) return name.substr(prefix.size());
      expired_ids_.push_back(name.substr(prefix.size()));
      fs::remove(note);
    }
  }
  return {};
}

bool PendingRelease::is_left(const std::string& release) try {
  return !take_left(release).empty();
} catch (const std::runtime_error&) {
  return false;
}

void PendingRelease::note(const std::string& release) {
  try {
    const std::string left = take_left(release);
    is_resumed_ = !left.empty();
    if (is_resumed_) request_id_ = left;
    const fs::path file = folder() / (prefix_of(release) + request_id_);
    if (!is_resumed_ && hold(locks_, file)) create_file(file, 0600);
    notes_.push_back(file);
    is_disposable_ = !is_resumed_;
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): an error still names a release's id.
  }
}

void PendingRelease::forget() const {
  std::error_code ignored;
  for (const fs::path& file : notes_) fs::remove(file, ignored);
}

}  // namespace tercet
