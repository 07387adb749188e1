#include "client/local/local_name.h"

#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <fstream>
#include <set>

#include "core/descriptor.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/text.h"
#include "models/gguf/file_names.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPublicPrefix = "public.";  // The readable part has no dot.

/// Enough of the model's own name to recognise it in a list.
std::string readable_part(const fs::path& folder) {
  std::string name = folder.filename();
  if (folder.parent_path().filename() == "snapshots") {  // models--OWNER--NAME/snapshots/COMMIT
    name = folder.parent_path().parent_path().filename();
    name.erase(0, name.rfind("--") + 1);
  }
  name.resize(std::min<std::size_t>(name.size(), 32));
  std::replace_if(
      name.begin(), name.end(), [](unsigned char each) { return each > 127 || std::isalnum(each) == 0; },
      '-');
  name.erase(0, name.find_first_not_of('-'));
  return name.empty() ? "model" : name;
}

/// A copy can keep a file's size and modification time, but no program chooses its inode or change time.
std::string stamp(const fs::path& file) {
  struct stat status = {};
  if (stat(file.c_str(), &status) != 0)
    fail(ErrorKind::bad_input, "cannot read ", file.string(), ": ", system_reason());
  return concat(file, ' ', status.st_size, ' ', status.st_ino, ' ', status.st_mtim.tv_sec, '.',
                status.st_mtim.tv_nsec, ' ', status.st_ctim.tv_sec, '.', status.st_ctim.tv_nsec);
}

/// A GGUF file with any other parts, or what is read of a folder.
std::set<fs::path> model_files(const fs::path& checkpoint) {
  std::set<fs::path> files;
  if (fs::is_regular_file(checkpoint)) {
    for (const fs::path part : gguf::part_names(checkpoint)) {
      if (fs::exists(part)) files.insert(part);
    }
    files.insert(checkpoint);
    return files;
  }
  for (auto entry =
           fs::recursive_directory_iterator(checkpoint, fs::directory_options::skip_permission_denied |
                                                            fs::directory_options::follow_directory_symlink);
       entry != fs::recursive_directory_iterator(); ++entry) {
    // A sentence model's modules are one folder down; nothing deeper is read.
    if (entry.depth() > 0) entry.disable_recursion_pending();
    const fs::path& file = entry->path();
    const bool is_read =
        file.extension() == ".safetensors" || file.extension() == ".json" || file.extension() == ".txt";
    if (is_read && entry->is_regular_file()) files.insert(file);
  }
  return files;
}

std::string list_files(const fs::path& folder) {
  std::set<std::string> stamps;
  for (const fs::path& file : model_files(folder)) stamps.insert(stamp(file));
  std::string list;
  for (const std::string& line : stamps) list += line + '\n';
  return list;
}

std::string list_parts(const fs::path& file) {
  return comma_list(model_files(file), [](const fs::path& part) { return stamp(fs::canonical(part)); });
}

}  // namespace

std::string short_digest(std::string_view text) {
  return to_hex(Sha256().add(text).finish()).substr(0, 12);
}

LocalName local_name(const fs::path& checkpoint, WeightKind kind) try {
  const fs::path path = fs::canonical(checkpoint);
  const bool is_file = fs::is_regular_file(path);
  return {.place = concat(kind == WeightKind::published ? kPublicPrefix : "",
                          readable_part(is_file ? checkpoint.stem() : path), '-', short_digest(path.string()),
                          '-'),
          .content = short_digest((is_file ? list_parts(checkpoint) : list_files(path)) + TERCET_VERSION)};
} catch (const fs::filesystem_error& error) {
  fail(ErrorKind::bad_input, "cannot read ", checkpoint.string(), ": ", error.code().message());
}

WeightKind kind_of_local_name(std::string_view name) {
  return name.starts_with(kPublicPrefix) ? WeightKind::published : WeightKind::secret;
}

std::string checkpoint_digest(const fs::path& checkpoint) {
  Sha256 hash;
  std::string block(std::size_t{1} << 20, '\0');
  for (const fs::path& file : model_files(checkpoint)) {
    std::ifstream stream(file, std::ios::binary);
    while (stream.read(block.data(), std::ssize(block)).gcount() > 0) {
      hash.add(std::string_view(block).substr(0, stream.gcount()));
    }
    if (!stream.eof()) fail(ErrorKind::bad_input, "cannot read ", file.string());
  }
  return to_hex(hash.finish());
}

}  // namespace tercet
