#include "tools/command/jobs/job_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "core/digest.h"
#include "core/disk.h"
#include "core/error.h"
#include "core/files.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHeading = "tercet job 1\n";

/// Empty if the two are one job.
std::string difference(const JobIdentity& old, const JobIdentity& job) {
  for (const auto& [one, other] :
       {std::tie(old.settings, job.settings), std::tie(job.settings, old.settings)}) {
    for (const auto& [name, value] : one) {
      if (!other.contains(name) || other.at(name) != value) return "a job that differs in its " + name;
    }
  }
  // A trio may be away in either run. But an identity that is gone, beside a new one, was replaced.
  const auto is_among = [](const auto& some, const auto& all) {
    return !some.empty() &&
           std::ranges::all_of(some, [&](const auto& each) { return std::ranges::count(all, each) > 0; });
  };
  if (!is_among(old.model, job.model) && !is_among(job.model, old.model))
    return "another model, or of one that has been changed or shared anew since";
  return old.input == job.input ? "" : "another input, or of one that has changed since";
}

}  // namespace

std::string log_digest(std::string_view bytes) {
  return to_hex(Sha256().add(bytes).finish()).substr(0, 16);
}

fs::path JobLog::path_for(const fs::path& output) {
  return output.string() + ".job";
}

JobLog::JobLog(const fs::path& output) : output_(output), path_(path_for(output)) {
  // Whoever had the lock may have removed the file.
  while (!file_ || !is_at(file_, path_)) {
    file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
    if (file_ && flock(file_.get(), LOCK_EX | LOCK_NB) == 0) continue;
    if (errno != EWOULDBLOCK)
      fail(ErrorKind::bad_input, "cannot write ", path_.string(), ": ", system_reason());
    fail(ErrorKind::bad_input, "another run is writing ", output.string(),
         ". Let it finish, or choose another --output.");
  }
  if (!kHeading.starts_with(read_part(file_, 0, kHeading.size(), path_))) {
    fail(ErrorKind::bad_input, path_.string(),
         " is not the log of a job, or is from a later version of Tercet. Upgrade, or choose another "
         "--output.");
  }
}

void JobLog::start(const JobIdentity& job) {
  std::string text = concat(kHeading, "input ", job.input, '\n');
  for (const std::string& mark : job.model) text += concat("model ", mark, '\n');
  for (const auto& [name, value] : job.settings) text += concat("setting ", name, ' ', value, '\n');
  cut_file(file_, 0, path_);
  write_all(file_, text, path_);
  sync();
}

std::vector<JobEntry> JobLog::resume(const JobIdentity& job) {
  std::string text = read_file(path_);
  text.resize(text.rfind('\n') + 1);
  JobIdentity old;
  std::vector<JobEntry> entries;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string kind;
    words >> kind;
    if (kind == "input") words >> old.input;
    if (kind == "model") words >> old.model.emplace_back();
    if (std::string name; kind == "setting" && words >> name) words >> old.settings[name];
    if (JobEntry entry;
        kind == "result" && words >> entry.slot >> entry.size >> entry.first_line >> entry.whole) {
      std::getline(words >> std::ws, entry.kept);
      entries.push_back(std::move(entry));
    }
  }
  if (const std::string other = difference(old, job); !other.empty()) {
    fail(ErrorKind::bad_input, output_.string(), " has the results of ", other,
         ". Repeat that job's command to go on with it, delete the file to start again, or choose another "
         "--output.");
  }
  cut_file(file_, text.size(), path_);
  return entries;
}

void JobLog::add(const JobEntry& entry) {
  write_all(file_,
            concat("result ", entry.slot, ' ', entry.size, ' ', entry.first_line, ' ', entry.whole,
                   entry.kept.empty() ? "" : " ", entry.kept, '\n'),
            path_);
}

void JobLog::sync() const {
  sync_file(file_, path_);
}

void JobLog::remove() const {
  if (is_at(file_, path_)) unlink(path_.c_str());
}

bool is_at(const Descriptor& file, const fs::path& path) {
  struct stat opened {};
  struct stat named {};
  return fstat(file.get(), &opened) == 0 && stat(path.c_str(), &named) == 0 &&
         opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

void sync_file(const Descriptor& file, const fs::path& path) {
  if (fdatasync(file.get()) != 0)
    fail(ErrorKind::internal, "cannot write ", path.string(), ": ", system_reason());
}

void cut_file(const Descriptor& file, std::size_t size, const fs::path& path) {
  if (ftruncate(file.get(), static_cast<off_t>(size)) != 0)
    fail(ErrorKind::internal, "cannot write ", path.string(), ": ", system_reason());
}

std::string read_part(const Descriptor& file, std::size_t offset, std::size_t most, const fs::path& path) {
  std::string bytes(most, '\0');
  const ssize_t size = pread(file.get(), bytes.data(), most, static_cast<off_t>(offset));
  if (size < 0) fail(ErrorKind::internal, "cannot read ", path.string(), ": ", system_reason());
  bytes.resize(size);
  return bytes;
}

}  // namespace tercet
