#include "core/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "core/error.h"
#include "core/portable.h"
#include "core/small_file.h"

namespace tercet {

std::string read_small_file(const std::filesystem::path& path, std::uintmax_t mebibytes) {
  const auto check_size = [&](std::uintmax_t bytes) {
    if (divide_up(bytes, 1 << 20) <= mebibytes) return;
    fail(ErrorKind::bad_input, path.string(), " is too large: a file of its kind has at most ", mebibytes,
         " MiB. Check that it is the right file.");
  };
  std::error_code unknown;
  if (const std::uintmax_t bytes = std::filesystem::file_size(path, unknown); !unknown) check_size(bytes);

  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  std::string content;
  std::array<char, 1 << 16> block{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file.get());
    check_size(content.size() + count);
    content.append(block.data(), count);
  }
  if (!file || std::ferror(file.get()) != 0) {
    fail(ErrorKind::bad_input, "cannot read ", path.string(), ": ", std::generic_category().message(errno));
  }
  return content;
}

std::string read_file(const std::filesystem::path& path) {
  return read_small_file(path, UINTMAX_MAX);
}

std::filesystem::path program_folder() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace tercet
