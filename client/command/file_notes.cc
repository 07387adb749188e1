#include "client/command/file_notes.h"

#include <algorithm>
#include <functional>

#include "client/notes.h"
#include "core/digest.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

// Notes are stored, so their names never change. The first line of each is the path, and the rest are ids.

std::string path_of(const Source& source) {
  std::error_code unknown;
  if (!source.input || source.input == "-" || source.id_column) return {};
  if (!source.is_folder() && !fs::is_regular_file(*source.input, unknown)) return {};
  std::string path = fs::canonical(*source.input, unknown);
  std::ranges::replace(path, '\n', ' ');
  return path;
}

std::string name_for(const std::string& path, const Source& source) {
  if (path.empty()) return "unnamed";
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
    : folder_(std::move(folder)), path_(path_of(source)), name_(name_for(path_, source)) {}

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
  fail(error.kind(), error.what(),
       ". A contributor notes what each file has added: set TERCET_HOME to a folder that it can write.");
}

FileNotes::Withdrawal FileNotes::plan(const std::set<std::string>& held,
                                      const std::set<std::string>& current) const {
  std::map<std::string, NotedFile> files = read_files(folder_);
  Withdrawal plan = {.ids = current};
  if (!path_.empty()) plan.ids.merge(files[name_].ids);
  files.erase(name_);
  for (const std::string& id : held) {
    if (looks_derived(id) && !plan.ids.contains(id)) plan.unmatched.insert(id);
  }

  for (const auto& [name, file] : files) {
    // This file may be that one, renamed or read with other flags.
    std::error_code unknown;
    const bool is_gone = !file.path.empty() && (file.path == path_ || !fs::exists(file.path, unknown));
    if (is_gone &&
        std::ranges::any_of(file.ids, [&](const std::string& id) { return plan.ids.contains(id); }))
      continue;
    for (const std::string& id : file.ids) {
      plan.unmatched.erase(id);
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
    if (name == name_ && !path_.empty()) fs::remove(file, ignored);
  }
}

}  // namespace tercet
