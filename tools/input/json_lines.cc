#include "tools/input/json_lines.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/nesting.h"
#include "core/text.h"
#include "tools/input/columns.h"

namespace tercet {
namespace {

using nlohmann::json;

json parse_or_discard(std::string_view text) {
  if (nests_deeper_than(text, 1000)) return json::value_t::discarded;
  // A bad byte is kept as a zero character, so that it spoils only its own object of an array.
  if (has_bad_byte(text)) {
    std::string escaped;
    for (const char each : text) each == kBadByte ? escaped += "\\u0000" : escaped += each;
    return parse_or_discard(escaped);
  }
  return json::parse(text, /*cb=*/nullptr, /*allow_exceptions=*/false);
}

const json& field(const json& object, const std::string& wanted, const std::string& place,
                  std::string_view flag) {
  std::vector<std::string> keys;
  for (const auto& item : object.items()) keys.push_back(item.key());
  return object.at(keys[require_column(keys, wanted, place, flag)]);
}

std::string text_field(const json& object, const std::string& wanted, const std::string& place,
                       std::string_view flag) {
  const json& value = field(object, wanted, place, flag);
  if (value.is_null()) return "";
  if (!value.is_string()) {
    fail(ErrorKind::bad_input, place, ": \"", wanted, "\" must be a string, but its type is ",
         value.type_name(), ". Choose another field with ", flag, ".");
  }
  return value.get<std::string>();
}

/// An id or a subject. 7, 7.0 and "7" are the same.
std::string name_field(const json& object, const std::string& wanted, const std::string& place,
                       std::string_view flag) {
  const json& value = field(object, wanted, place, flag);
  if (value.is_number_integer()) return value.dump();
  if (!value.is_number()) return std::string(trim(text_field(object, wanted, place, flag)));
  const auto number = value.get<double>();
  if (number != std::floor(number) || std::abs(number) >= 0x1p53) {
    fail(ErrorKind::bad_input, place, ": \"", wanted,
         "\" is a number that cannot be read exactly. Put it in quotes.");
  }
  return concat(static_cast<std::int64_t>(number));
}

InputRecord to_record(const json& object, std::size_t row, const std::string& name,
                      const InputOptions& options) {
  const std::string place = row_name(name, row);
  if (!object.is_object()) {
    fail(ErrorKind::bad_input, place, object.is_discarded() ? " is not valid JSON" : " is not a JSON object",
         ". Each line must be one whole object, such as {\"text\": \"...\"}.");
  }
  InputRecord record = {.row = row};
  if (!options.ids_only) record.text = text_field(object, options.text_column(), place, "--column");
  if (options.pair_column) record.pair = text_field(object, *options.pair_column, place, "--pair-column");
  if (options.id_column) record.id = name_field(object, *options.id_column, place, "--id-column");
  if (options.subject_column)
    record.subject = name_field(object, *options.subject_column, place, "--subject-column");
  return record;
}

}  // namespace

bool looks_like_json_lines(std::string_view text) {
  text = trim(text);
  return text.starts_with('{') && parse_or_discard(take_line(text)).is_object();
}

std::vector<InputRecord> parse_json_lines(std::string_view text, const std::string& name,
                                          const InputOptions& options) {
  std::vector<InputRecord> records;
  std::size_t row = 0;
  const auto take = [&](const json& object, bool is_spoilt) {
    ++row;
    options.try_row([&] {
      if (is_spoilt) refuse_bad_byte(row_name(name, row));
      records.push_back(to_record(object, row, name, options));
    });
  };
  if (const json whole = trim(text).starts_with('[') ? parse_or_discard(text) : json(); whole.is_array()) {
    const bool is_damaged = has_bad_byte(text);
    for (const json& object : whole) {
      take(object, is_damaged && object.dump().find("\\u0000") != std::string::npos);
    }
    return records;
  }
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    if (trim(line).empty()) {
      ++row;
    } else {
      take(parse_or_discard(line), has_bad_byte(line));
    }
  }
  return records;
}

}  // namespace tercet
