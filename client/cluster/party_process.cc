#include "client/cluster/party_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "core/files.h"
#include "core/installation.h"
#include "net/rpc/stream.h"

namespace tercet {

namespace fs = std::filesystem;

fs::path find_party_program() {
  if (const char* given = std::getenv("TERCET_PARTY"); given != nullptr && *given != 0) return given;
  if (const std::optional<fs::path> installed = find_installed("bin", "mpc-party")) return *installed;
  std::vector<fs::path> folders;
  const char* path = std::getenv("PATH");
  std::istringstream entries(path != nullptr ? path : "");
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty()) folders.emplace_back(entry);
  }
  for (const fs::path& folder : folders) {
    if (access((folder / "mpc-party").c_str(), X_OK) == 0) return folder / "mpc-party";
  }
  fail(ErrorKind::bad_input, "mpc-party is neither in ", program_folder().string(),
       " nor on the PATH. Set TERCET_PARTY to where it is.");
}

PartyProcess::PartyProcess(const std::vector<std::string>& arguments, fs::path log) : log_(std::move(log)) {
  std::vector<std::string> words = {find_party_program(), "--stop-with-stdin"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();

  const Descriptor output(open(log_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (!output) fail(ErrorKind::bad_input, "cannot write ", log_.string(), ": ", system_reason());
  log_start_ = lseek(output.get(), 0, SEEK_END);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail(ErrorKind::internal, "cannot make a pipe: ", system_reason());
  const Descriptor input(ends[0]);
  lifeline_ = Descriptor(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);  // Such as a gateway's callers.
  // In a group of its own, so that a Ctrl-C which the parent handles does not stop it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  errno = posix_spawn(&id_, pointers[0], &actions, &attributes, pointers.data(), environ);
  const std::string reason = errno != 0 ? system_reason() : "";
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (!reason.empty()) fail(ErrorKind::bad_input, "cannot start ", words[0], ": ", reason);
}

PartyProcess::~PartyProcess() {
  using namespace std::chrono_literals;
  release();
  const auto deadline = std::chrono::steady_clock::now() + 3s;
  while (!exit_code()) {
    if (std::chrono::steady_clock::now() > deadline) kill(id_, SIGKILL);
    std::this_thread::sleep_for(2ms);
  }
}

std::optional<int> PartyProcess::exit_code() {
  int status = 0;
  // Where the program ignores SIGCHLD, waitpid() fails for a child that has ended, and the code is lost.
  if (!exit_code_ && waitpid(id_, &status, WNOHANG) != 0) {
    exit_code_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  }
  return exit_code_;
}

Error PartyProcess::failure() {
  constexpr std::string_view kPrefix = "error: ";
  const std::string log = read_file(log_);
  std::istringstream lines(log.substr(std::min(log_start_, log.size())));
  const int code = exit_code().value_or(0);
  std::string last;
  for (std::string line; std::getline(lines, line); last = line) {
    if (line.starts_with(kPrefix)) return rpc::received_error(code, 0, line.substr(kPrefix.size()));
  }
  return {ErrorKind::internal,
          concat("it ended with code ", code, ". The last line of ", log_.string(), ": ", last)};
}

}  // namespace tercet
