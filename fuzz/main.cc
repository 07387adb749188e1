// What libFuzzer calls, for the target that TERCET_FUZZ_TARGET names.

#include <csignal>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <span>

#include "core/error.h"
#include "fuzz/mutate.h"

namespace fuzz = tercet::fuzz;

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

void write_seeds(const std::filesystem::path& folder) {
  int number = 0;
  for (const fuzz::Input& seed : fuzz::TERCET_FUZZ_TARGET.seeds())
    std::ofstream(folder / tercet::concat("seed-", number++), std::ios::binary) << fuzz::join(seed);
}

/// libFuzzer's own limit is on the clock's time, which says little on a busy machine. It stops on this
/// signal.
void stop_after(int processor_seconds) {
  sigevent event = {.sigev_signo = SIGUSR1, .sigev_notify = SIGEV_SIGNAL};
  const itimerspec limit = {.it_value = {.tv_sec = processor_seconds}};
  timer_t timer{};
  tercet::ensure(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0 &&
                     timer_settime(timer, 0, &limit, nullptr) == 0,
                 "cannot set a timer");
}

}  // namespace

/// Takes --seeds=FOLDER and --seconds=N. libFuzzer leaves flags with two hyphens alone.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const std::string argument : std::span(*arguments, *count)) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument.starts_with("--seeds=")) write_seeds(value);
    if (argument.starts_with("--seconds=")) stop_after(std::stoi(value));
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  fuzz::accepts(fuzz::TERCET_FUZZ_TARGET, fuzz::split({data, size}));
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  fuzz::Input input = fuzz::split({data, size});
  fuzz::mutate(input, seed, [](std::string& bytes) {
    const std::size_t used = bytes.size();
    bytes.resize(used + 64);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), used, bytes.size()));
  });
  return fuzz::join(input).copy(data, most);
}
