#pragma once

#include <chrono>
#include <optional>

#include "tools/command/jobs/job_log.h"

namespace tercet {

/// The file of --output. Results are appended in any order, each after its entry in the log, so that whatever
/// a killed run left whole is recognised. A result is one or more lines, of which the first is its own.
class ResultFile {
 public:
  /// Throws bad_input unless `path` is new, empty or has a log. It changes nothing.
  static void check(const std::filesystem::path& path);

  /// Whether a job has been begun there.
  static bool is_begun(const std::filesystem::path& path);

  /// Takes up what the file has, less a torn last result. Throws bad_input, and leaves the file as it is, if
  /// it is in use or has anything but this job's results.
  ResultFile(const std::filesystem::path& path, const JobIdentity& job, std::size_t slots);
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;

  /// A new file that got no result is removed.
  ~ResultFile();

  [[nodiscard]] bool has(std::size_t slot) const { return results_[slot].size > 0; }
  [[nodiscard]] const std::string& kept(std::size_t slot) const { return results_[slot].kept; }
  [[nodiscard]] std::size_t offset(std::size_t slot) const { return results_[slot].offset; }

  /// A result that replaces another reaches the file in finish().
  void write(std::size_t slot, const std::string& text, const std::string& kept);

  /// Puts the results in the order of their slots, in one step, and on the disk.
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  struct Result {
    std::size_t offset = 0;
    std::size_t size = 0;
    std::string kept;
  };

  void take_up(const std::vector<JobEntry>& entries);
  [[nodiscard]] std::string text_of(std::size_t slot) const;
  [[nodiscard]] bool is_in_order() const;
  void rewrite();
  void sync();

  std::filesystem::path path_;
  JobLog log_;
  bool is_new_;
  Descriptor file_;
  std::size_t size_ = 0;
  std::vector<Result> results_;
  std::map<std::size_t, std::string> replacements_;
  Clock::time_point synced_ = Clock::now();
};

}  // namespace tercet
