#include "core/installation.h"

#include <dlfcn.h>
#include <link.h>

#include "core/files.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

fs::path folder_of_this_code() {
  Dl_info info{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&folder_of_this_code), &info, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  std::error_code error;
  const fs::path library = fs::canonical(object != nullptr ? object->l_name : "", error);
  return error ? program_folder() : library.parent_path();  // A program's own entry has no name.
}

}  // namespace

std::optional<fs::path> find_installed(std::string_view folder, std::string_view name) {
  const fs::path here = folder_of_this_code();
  for (const fs::path& place : {here, here / folder, here.parent_path() / folder, program_folder(),
                                program_folder().parent_path() / folder}) {
    std::error_code error;
    if (fs::is_regular_file(place / name, error)) return place / name;
  }
  return std::nullopt;
}

}  // namespace tercet
