#include "tests/support/paths.h"

#include <cstdlib>
#include <fstream>

#include "core/error.h"
#include "core/files.h"

namespace tercet::test {

namespace fs = std::filesystem;

fs::path source_folder() {
  const char* given = std::getenv("TERCET_SOURCE_DIR");
  return given != nullptr ? given : TERCET_SOURCE_DIR;
}

fs::path data_folder() {
  return source_folder() / ".." / "shared" / "data";
}

fs::path bin_folder() {
  return program_folder().parent_path() / "bin";
}

bool full_run() {
  return std::getenv("TERCET_FULL") != nullptr;
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "tercet-test-XXXXXX";
  ensure(mkdtemp(name.data()) != nullptr, "cannot create ", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view content) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream stream(file, std::ios::binary);
  ensure(static_cast<bool>(stream << content << std::flush), "cannot write ", file);
  return file;
}

}  // namespace tercet::test
