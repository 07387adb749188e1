#include "tools/command/jobs/result_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <unordered_map>

#include "core/disk.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// What a failure of the machine itself can cost.
constexpr std::chrono::seconds kSyncPeriod(1);

/// Every name of a file has the same log.
fs::path checked_target(const fs::path& path) {
  ResultFile::check(path);
  std::error_code unknown;
  return fs::is_symlink(path, unknown) ? fs::canonical(path, unknown) : path;
}

/// A row of a table starts with its number, or with the header if it is the first.
bool starts_like_a_result(std::string_view text, bool is_first) {
  const auto starts_like = [&](std::string_view start) {
    return start.starts_with(text.substr(0, start.size()));
  };
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const bool starts_like_a_row = digits > 0 && (digits == text.size() || text[digits] == ',');
  return starts_like("{\"") || (is_first ? starts_like("row,") : starts_like_a_row);
}

}  // namespace

bool ResultFile::is_begun(const fs::path& path) {
  std::error_code unknown;
  return fs::exists(path, unknown) && fs::exists(JobLog::path_for(fs::canonical(path, unknown)), unknown);
}

void ResultFile::check(const fs::path& path) {
  std::error_code unknown;
  if (!fs::exists(fs::symlink_status(path, unknown))) {
    if (access((fs::absolute(path, unknown).parent_path() / ".").c_str(), W_OK) != 0 || !path.has_filename())
      fail(ErrorKind::bad_input, "cannot write \"", path.string(),
           "\": it is no file in a folder open to you");
  } else if (!fs::is_regular_file(path, unknown)) {
    fail(ErrorKind::bad_input, path.string(),
         " is no ordinary file, so a job could not go on from it. Choose another --output, or leave it out.");
  } else if (!fs::is_empty(path, unknown) && !is_begun(path)) {
    fail(ErrorKind::bad_input, path.string(), " exists, and without ", JobLog::path_for(path).string(),
         " beside it, it is not known to be this job's. Delete it, or choose another --output.");
  }
}

ResultFile::ResultFile(const fs::path& path, const JobIdentity& job, std::size_t slots)
    : path_(checked_target(path)),
      log_(path_),
      is_new_(!fs::exists(path_)),
      file_(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)),
      results_(slots) {
  if (!file_) fail(ErrorKind::bad_input, "cannot write ", path_.string(), ": ", system_reason());
  fs::is_empty(path_) ? log_.start(job) : take_up(log_.resume(job));
}

ResultFile::~ResultFile() {
  std::error_code unknown;
  if (!is_new_ || !is_at(file_, path_) || !fs::is_empty(path_, unknown)) return;
  unlink(path_.c_str());
  log_.remove();
}

void ResultFile::take_up(const std::vector<JobEntry>& entries) {
  std::unordered_multimap<std::string_view, const JobEntry*> by_first_line;
  for (const JobEntry& entry : entries) {
    if (entry.slot < results_.size() && entry.size > 0) by_first_line.emplace(entry.first_line, &entry);
  }
  const std::size_t end = fs::file_size(path_);
  std::ifstream stream(path_, std::ios::binary);
  std::size_t number = 1;
  for (std::string line; size_ < end;) {
    if (!std::getline(stream, line)) fail(ErrorKind::bad_input, "cannot read ", path_.string());
    bool is_torn = stream.eof() && starts_like_a_result(line, size_ == 0);
    const JobEntry* found = nullptr;
    std::string text;
    for (auto [each, last] = by_first_line.equal_range(log_digest(line)); each != last && !found; ++each) {
      const JobEntry& entry = *each->second;
      is_torn |= entry.size > end - size_;
      text = read_part(file_, size_, std::min(entry.size, end - size_), path_);
      if (log_digest(text) == entry.whole) found = &entry;
    }
    if (found == nullptr && is_torn) break;
    if (found == nullptr) {
      fail(ErrorKind::bad_input, path_.string(), " line ", number,
           " does not start a result as this job wrote it. Remove what was changed or added, and the job "
           "makes "
           "what is missing again. Or choose another --output.");
    }
    results_[found->slot] = {size_, text.size(), found->kept};
    size_ += text.size();
    number += std::ranges::count(text, '\n');
    stream.ignore(static_cast<std::streamsize>(text.size() - line.size() - 1));
  }
  if (size_ < end) cut_file(file_, size_, path_);
}

std::string ResultFile::text_of(std::size_t slot) const {
  if (const auto newer = replacements_.find(slot); newer != replacements_.end()) return newer->second;
  std::string text = read_part(file_, results_[slot].offset, results_[slot].size, path_);
  if (text.size() < results_[slot].size) {
    fail(ErrorKind::bad_input, path_.string(),
         " was cut while this job wrote it. Run the same command to make what is missing.");
  }
  return text;
}

void ResultFile::write(std::size_t slot, const std::string& text, const std::string& kept) {
  if (has(slot) && text_of(slot) == text) return;
  log_.add({slot, text.size(), log_digest(text.substr(0, text.find('\n'))), log_digest(text), kept});
  if (has(slot)) {
    replacements_[slot] = text;
    return;
  }
  write_all(file_, text, path_);
  results_[slot] = {size_, text.size(), kept};
  size_ += text.size();
  if (Clock::now() - synced_ > kSyncPeriod) sync();
}

void ResultFile::sync() {
  log_.sync();
  sync_file(file_, path_);
  synced_ = Clock::now();
}

bool ResultFile::is_in_order() const {
  std::size_t offset = 0;
  for (const Result& result : results_) {
    if (result.size > 0 && result.offset != offset) return false;
    offset += result.size;
  }
  return offset == size_ && replacements_.empty();
}

void ResultFile::finish() {
  sync();
  is_new_ = false;
  if (!is_at(file_, path_) || fs::file_size(path_) != size_) {
    fail(ErrorKind::bad_input, path_.string(),
         " was moved or changed while this job wrote it. Run the same command to make what is missing.");
  }
  if (!is_in_order()) rewrite();
}

void ResultFile::rewrite() {
  constexpr std::size_t kBlock = 1 << 16;
  const fs::path folder = fs::absolute(path_).parent_path();
  const fs::path draft = folder / concat('.', path_.filename().string(), ".job-draft");
  unlink(draft.c_str());
  const Descriptor sorted = create_file(draft, 0600);
  try {
    std::string block;
    for (std::size_t slot = 0; slot < results_.size(); ++slot) {
      block += text_of(slot);
      if (block.size() >= kBlock) write_all(sorted, std::exchange(block, {}), draft);
    }
    write_all(sorted, block, draft);
    fchmod(sorted.get(), static_cast<mode_t>(fs::status(path_).permissions()));
    sync_file(sorted, draft);
    rename_durably(Descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC)), draft, path_);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace tercet
