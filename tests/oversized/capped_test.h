#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include "core/files.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {

/// Caps the address space at a little more than the process has, so that a parser that believes a file fails
/// with std::bad_alloc.
class CappedTest : public testing::Test {
 protected:
  static constexpr rlim_t kRoom = 128 << 20;
  static constexpr std::uint64_t kHuge = std::uint64_t{1} << 36;

  void SetUp() override {
    ASSERT_EQ(getrlimit(RLIMIT_AS, &before_), 0);
    const rlimit cap = {std::stoull(read_file("/proc/self/statm")) * getpagesize() + kRoom, before_.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &cap), 0);
  }

  void TearDown() override { setrlimit(RLIMIT_AS, &before_); }

  static auto refused(const std::string& message) { return fails_with(ErrorKind::bad_input, message); }

  static std::string repeated(std::string_view piece, std::size_t times) {
    std::string text;
    while (times-- > 0) text += piece;
    return text;
  }

  /// Its zeros after `start` take no room on the disk.
  std::filesystem::path write_huge(const std::filesystem::path& name, std::string_view start) const {
    std::filesystem::path file = folder.write(name, start);
    std::filesystem::resize_file(file, kHuge);
    return file;
  }

  const TemporaryFolder folder;
  const std::string deep = std::string(4 << 20, '[');

 private:
  rlimit before_{};
};

}  // namespace tercet::test
