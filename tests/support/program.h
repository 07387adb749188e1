#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "tests/support/paths.h"

namespace tercet::test {

struct ProgramOptions {
  std::string input;                     ///< Its standard input.
  std::vector<std::string> environment;  ///< NAME=VALUE, on top of this process's.
  std::optional<int> output;             ///< A descriptor for its standard output, instead of capturing it.
};

struct Outcome {
  int code = 0;  ///< The exit code, or 128 plus the signal that ended it.
  std::string out;
  std::string err;
};

/// A running program of bin_folder(), which is killed with this object.
class Program {
 public:
  Program(const std::string& name, const std::vector<std::string>& arguments,
          const ProgramOptions& options = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  void signal(int number) const;
  Outcome wait();

 private:
  TemporaryFolder streams_;
  pid_t id_ = 0;
};

}  // namespace tercet::test
