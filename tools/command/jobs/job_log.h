#pragma once

// FILE.job, which says whose results the --output FILE has. docs/formats.md gives its format.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/descriptor.h"

namespace tercet {

/// Sixteen hexadecimal digits of SHA-256.
std::string log_digest(std::string_view bytes);

/// All that a job's results depend on, in words without spaces.
struct JobIdentity {
  std::vector<std::string> model;               ///< One in common is enough.
  std::string input;                            ///< A digest,
  std::map<std::string, std::string> settings;  ///< as each flag's value is.
};

/// A result as it was written, by which the file's text is recognised in any format and order.
struct JobEntry {
  std::size_t slot = 0;  ///< Its place in the finished file.
  std::size_t size = 0;
  std::string first_line;  ///< A digest,
  std::string whole;       ///< as this is.
  std::string kept;        ///< One line that the command needs when it goes on.
};

/// The open log, which no other process can open meanwhile. Errors name `output`.
class JobLog {
 public:
  static std::filesystem::path path_for(const std::filesystem::path& output);

  /// Makes an empty one if there is none. Throws bad_input if it is in use, or the file is something else.
  explicit JobLog(const std::filesystem::path& output);

  /// Forgets whatever it had.
  void start(const JobIdentity& job);

  /// Its entries, oldest first. Throws bad_input, naming the difference, unless they are this job's.
  std::vector<JobEntry> resume(const JobIdentity& job);

  void add(const JobEntry& entry);
  void sync() const;
  void remove() const;

 private:
  std::filesystem::path output_;
  std::filesystem::path path_;
  Descriptor file_;
};

/// Whether `path` still leads to the open `file`.
bool is_at(const Descriptor& file, const std::filesystem::path& path);

/// These throw `internal`, naming `path`.
void sync_file(const Descriptor& file, const std::filesystem::path& path);
void cut_file(const Descriptor& file, std::size_t size, const std::filesystem::path& path);
std::string read_part(const Descriptor& file, std::size_t offset, std::size_t most,
                      const std::filesystem::path& path);

}  // namespace tercet
