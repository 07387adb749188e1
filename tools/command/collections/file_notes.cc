#include "tools/command/collections/file_notes.h"

#include <algorithm>
#include <functional>

#include "client/notes.h"
#include "core/digest.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

// Notes are stored, so their names never change. The first line of each is the path, and the rest are ids.

constexpr const char* kPiped = "piped";

std::string one_line(std::string path) {
  std::ranges::replace(path, '\n', ' ');
  return path;
}

std::string path_of(const Source& source) {
  std::error_code unknown;
  if (!source.input || source.input == "-" || source.id_column) return {};
  if (!source.is_folder() && !fs::is_regular_file(*source.input, unknown)) return {};
  return one_line(fs::canonical(*source.input, unknown));
}

/// The absolute path with its links left in. Empty for a descriptor's, which stands for any file.
std::string given_path(const std::string& input) {
  std::error_code unknown;
  fs::path path;
  for (const fs::path& part : fs::absolute(input, unknown)) {
    if (part.empty() || part == ".") continue;
    path /= part;
    if (part == "..") path = fs::canonical(path, unknown);  // After a link, it leads elsewhere than it reads.
  }
  const std::string text = one_line(path);
  return text == "/dev/stdin" || text.starts_with("/dev/fd/") || text.starts_with("/proc/") ? "" : text;
}

std::string hash_for(const std::string& path, const Source& source) {
  const std::string fields =
      concat(path, '\n', source.column.value_or(""), '\n', source.pair_column.value_or(""), '\n',
             source.subject_column.value_or(""));
  return to_hex(Sha256().add(fields).finish());
}

/// The notes in a folder, by the name of their file.
std::multimap<std::string, fs::path> list_notes(const fs::path& folder) {
  std::multimap<std::string, fs::path> notes;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = entry.path().filename();
    if (const std::size_t dash = name.find('-'); dash != std::string::npos)
      notes.emplace(name.substr(0, dash), entry.path());
  }
  return notes;
}

struct NotedFile {
  std::string path;
  std::set<std::string> ids;
};

std::map<std::string, NotedFile> read_files(const fs::path& folder) {
  std::map<std::string, NotedFile> files;
  for (const auto& [name, file] : list_notes(folder)) {
    const Note note = read_note(file);
    if (note.empty()) continue;
    files[name].path = note.front();
    files[name].ids.insert(note.begin() + 1, note.end());
  }
  return files;
}

}  // namespace

bool looks_derived(const std::string& id) {
  return id.size() == 32 && id.find_first_not_of("0123456789abcdef") == std::string::npos;
}

FileNotes::FileNotes(fs::path folder, const Source& source)
    : folder_(std::move(folder)), path_(path_of(source)) {
  if (path_.empty()) {
    name_ = source.input && !source.id_column ? kPiped : "unnamed";
    return;
  }
  name_ = hashes_.emplace_back(hash_for(path_, source));
  if (const std::string given = given_path(*source.input); !given.empty() && given != path_)
    name_ += '.' + hashes_.emplace_back(hash_for(given, source));
}

bool FileNotes::is_own(const std::string& name) const {
  return std::ranges::any_of(
      hashes_, [&](const std::string& hash) { return name.starts_with(hash) || name.ends_with(hash); });
}

void FileNotes::add(const std::vector<std::string>& ids) const try {
  std::set<std::string> left(ids.begin(), ids.end());
  std::erase_if(left, std::not_fn(looks_derived));
  for (int number = 0; !left.empty(); ++number) {
    update_note(folder_ / concat(name_, '-', number), [&](Note& note) {
      if (note.empty()) note.push_back(path_);
      for (const std::string& id : note) left.erase(id);
      while (!left.empty() && note.size() < kMostNoteLines)
        note.push_back(left.extract(left.begin()).value());
    });
  }
} catch (const Error& error) {
  fail(error, error.what(),
       ". A contributor notes what each file has added: set TERCET_HOME to a folder that it can write.");
}

FileNotes::Withdrawal FileNotes::plan(const std::set<std::string>& held,
                                      const std::set<std::string>& current) const {
  std::map<std::string, NotedFile> files = read_files(folder_);
  Withdrawal plan = {.ids = current};
  for (auto& [name, file] : files) {
    if (is_own(name)) plan.ids.merge(file.ids);
  }
  for (const std::string& id : held) {
    if (looks_derived(id) && !plan.ids.contains(id)) plan.unmatched.insert(id);
  }

  for (const auto& [name, file] : files) {
    if (is_own(name)) continue;
    // This file may be that one: piped, renamed, or read with other flags.
    std::error_code unknown;
    const bool is_gone =
        file.path.empty() ? name == kPiped : file.path == path_ || !fs::exists(file.path, unknown);
    const bool may_be_this =
        is_gone && (name == name_ || std::ranges::any_of(file.ids, [&](const std::string& id) {
                      return plan.ids.contains(id);
                    }));
    for (const std::string& id : file.ids) {
      if (!may_be_this) plan.unmatched.erase(id);
      if (!file.path.empty() && plan.ids.contains(id) && held.contains(id))
        (current.contains(id) ? plan.shared : plan.kept)[id] = file.path;
    }
  }
  for (const auto& [id, path] : plan.kept) plan.ids.erase(id);
  return plan;
}

void FileNotes::forget() const {
  std::error_code ignored;  // A note that stays names only records that have gone.
  for (const auto& [name, file] : list_notes(folder_)) {
    if (is_own(name)) fs::remove(file, ignored);
  }
}

}  // namespace tercet
