#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "core/error.h"

namespace tercet {

/// Parses JSON from a file that anyone may have written. Throws bad_input, naming `place`, if it is
/// malformed or nested so deeply that walking it could exhaust the stack.
/// It leaves out any member of the outermost object that is named `skipped`, which saves time.
nlohmann::json parse_checked_json(std::string_view text, const std::string& place,
                                  const char* skipped = nullptr);

/// Several times the largest published tokenizer, and the profile of the widest model.
inline constexpr int max_json_mebibytes = 256;

/// The same for a file, which is refused unread if it is larger than that.
nlohmann::json read_checked_json(const std::filesystem::path& file);

/// The message of a JSON error, without the library's prefix.
std::string json_error_text(const nlohmann::json::exception& error);

/// Calls `read`, and turns a missing key or a value of the wrong type into bad_input that names `place`.
template <class Read>
auto reading_json(const std::string& place, const Read& read) {
  try {
    return read();
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorKind::bad_input, place, " is malformed: ", json_error_text(error));
  }
}

/// The member `key`, or `fallback` where it is absent or null.
template <class T>
T member_or(const nlohmann::json& object, const char* key, T fallback) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? std::move(fallback) : found->template get<T>();
}

}  // namespace tercet
