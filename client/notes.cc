#include "client/notes.h"

#include <sstream>

#include "core/disk.h"
#include "core/error.h"
#include "core/small_file.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHeading = "tercet note 1\n";

}  // namespace

Note read_note(const fs::path& file) {
  if (std::error_code error; !fs::exists(file, error) && !error) return {};
  const std::string content = read_small_file(file, /*mebibytes=*/16);
  if (!content.starts_with(kHeading) || !content.ends_with('\n')) {
    fail(ErrorKind::bad_input, file.string(),
         " is damaged, or from a later version of Tercet. Upgrade, or delete the file to go on without it.");
  }
  Note note;
  std::istringstream lines(content.substr(kHeading.size()));
  for (std::string line; std::getline(lines, line);) note.push_back(line);
  return note;
}

Note update_note(const fs::path& file, const std::function<void(Note&)>& change) {
  make_private_folder(file.parent_path());
  const Descriptor folder = lock_path(file.parent_path());
  const Note before = read_note(file);
  Note note = before;
  change(note);
  if (note == before) return note;

  std::string content(kHeading);
  for (const std::string& line : note) content += line + '\n';
  const fs::path draft = file.parent_path() / "draft";
  unlink(draft.c_str());
  const Descriptor written = create_file(draft, 0600);
  write_all(written, content, draft);
  if (fsync(written.get()) != 0 || rename(draft.c_str(), file.c_str()) != 0 || fsync(folder.get()) != 0) {
    fail(ErrorKind::internal, "cannot write ", file.string(), ": ", system_reason());
  }
  return note;
}

}  // namespace tercet
