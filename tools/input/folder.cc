#include "tools/input/folder.h"

#include <algorithm>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"
#include "tools/input/columns.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> list_files(const fs::path& folder, const Warn& warn) try {
  std::vector<std::string> paths;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::recursive_directory_iterator();
       ++entry) {
    std::error_code unknown;  // Reading the file will say what is wrong with it.
    const fs::file_status status = entry->status(unknown);
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (fs::is_regular_file(status) || !fs::exists(status)) {
      paths.push_back(entry->path().lexically_relative(folder).string());
    } else if (!fs::is_directory(status) || entry->is_symlink()) {
      warn(concat("skipped ", entry->path().string(), ", which is ",
                  fs::is_directory(status) ? "a link to a folder" : "no ordinary file"));
    }
  }
  std::ranges::sort(paths);
  return paths;
} catch (const fs::filesystem_error& error) {
  fail(ErrorKind::bad_input, "cannot list all of ", folder.string(), ": ", error.code().message());
}

}  // namespace

std::vector<InputRecord> read_folder(const fs::path& folder, const std::string& encoding,
                                     const InputOptions& options, const Warn& warn) {
  decode_text("", folder.string(), {encoding});  // An unknown encoding is no file's fault.
  std::vector<InputRecord> records;
  std::vector<std::string> empty;
  std::size_t row = 0;
  for (const std::string& path : list_files(folder, warn)) {
    ++row;
    options.try_row([&] {
      const std::string name = (folder / path).string();
      if (has_bad_byte(decode_text(path, name, {.marks_bad_bytes = true})))
        fail(ErrorKind::bad_input, "the name of ", name,
             " is not UTF-8, so it cannot be an id. Rename the file.");
      std::string text = decode_text(read_file(name), name, {encoding});
      if (trim(text).empty()) return empty.push_back(name);
      records.push_back({.row = row, .text = std::move(text), .id = path});
    });
  }
  if (records.empty()) fail(ErrorKind::bad_input, "the folder ", folder.string(), " has no file with text");
  if (!empty.empty()) {
    warn(concat("skipped ", empty.front(), empty.size() > 1 ? concat(" and ", empty.size() - 1, " more") : "",
                " for having no text"));
  }
  return records;
}

}  // namespace tercet
