#include "fuzz/files.h"

#include <charconv>
#include <fstream>

namespace tercet::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostFiller = 1 << 18;
constexpr char kFiller = 0x3f;  // Near 1 in every type of float.

/// Only one folder is allowed, so that no name is both a file's and a folder's.
bool is_file_name(std::string_view name) {
  if (constexpr std::string_view folder = "pooling/"; name.starts_with(folder))
    name.remove_prefix(folder.size());
  return name.size() < 64 && name.find('.') != std::string_view::npos && !name.starts_with('.') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string_view::npos;
}

}  // namespace

fs::path sample(const fs::path& name) {
  return test::source_folder() / "tests/data" / name;
}

void write_files(const test::TemporaryFolder& folder, const Input& input) {
  fs::path last;
  for (const auto& [name, content] : input) {
    if (is_file_name(name)) last = folder.write(name, content);
    if (name != "filler" || last.empty()) continue;
    std::size_t bytes = 0;
    std::from_chars(content.data(), content.data() + content.size(), bytes);
    std::ofstream(last, std::ios::app) << std::string(bytes % kMostFiller, kFiller);
    last.clear();
  }
}

}  // namespace tercet::fuzz
