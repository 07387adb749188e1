#pragma once

// Each key of a configuration file is one Setting, from which come both the parser and the manual's page.

#include <functional>
#include <span>
#include <tuple>

#include "api/config/config_section.h"

namespace tercet {

struct Setting {
  std::string_view key;
  std::string values;
  std::string fallback;  ///< What holds without the key. Empty if it must be there.
  std::string_view meaning;
  std::function<void(const Section&)> read{};  ///< Absent where the caller reads the key.
};

/// A whole number for `target`, an int or a time, whose present value is the default.
template <class Unit = int, class Target>
Setting number_setting(std::string_view key, Target& target, int least, int most, std::string_view meaning) {
  return {key, concat(least, " to ", most), concat(target / Unit(1)), meaning,
          [=, &target](const Section& section) { target = Unit(section.number(key, least, most)); }};
}

/// Text, which `parse` turns into `target`.
template <class Target, class Parse>
Setting text_setting(std::string_view key, Target& target, Parse parse, std::string values,
                     std::string fallback, std::string_view meaning) {
  return {key, std::move(values), std::move(fallback), meaning,
          [=, &target](const Section& section) { target = section.read(key, parse); }};
}

/// Refuses any other key.
template <std::size_t Count>
void read_settings(const Section& section, const std::array<Setting, Count>& settings) {
  std::apply([&](const auto&... each) { section.allow_only({each.key...}); }, settings);
  for (const Setting& each : settings) {
    if (each.read && (each.fallback.empty() || section.has(each.key))) each.read(section);
  }
}

/// As a table in Markdown.
inline std::string describe_settings(std::string_view heading, std::span<const Setting> settings) {
  std::string text = concat(heading, "\n\n| Key | Values | Default | Meaning |\n|---|---|---|---|\n");
  for (const Setting& each : settings) {
    text += concat("| `", each.key, "` | ", each.values, " | ",
                   each.fallback.empty() ? "Required" : each.fallback, " | ", each.meaning, " |\n");
  }
  return text + '\n';
}

}  // namespace tercet
