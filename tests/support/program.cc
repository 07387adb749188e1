#include "tests/support/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "core/error.h"
#include "core/files.h"

namespace tercet::test {

Program::Program(const std::string& name, const std::vector<std::string>& arguments,
                 const ProgramOptions& options) {
  std::vector<std::string> words = {"env"};
  words.insert(words.end(), options.environment.begin(), options.environment.end());
  words.push_back(bin_folder() / name);
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, streams_.write("in", options.input).c_str(),
                                   O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, streams_.write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, streams_.write("err", "").c_str(), O_WRONLY, 0);
  if (options.output) posix_spawn_file_actions_adddup2(&actions, *options.output, STDOUT_FILENO);
  const int status = posix_spawnp(&id_, "env", &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  ensure(status == 0, "cannot start ", name);
}

Program::~Program() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Program::signal(int number) const {
  ensure(id_ != 0 && kill(id_, number) == 0, "cannot signal a program");
}

Outcome Program::wait() {
  int status = 0;
  ensure(id_ != 0 && waitpid(std::exchange(id_, 0), &status, 0) > 0, "cannot wait for a program");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(streams_.path() / "out"), read_file(streams_.path() / "err")};
}

}  // namespace tercet::test
