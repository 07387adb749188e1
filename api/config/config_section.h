#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <initializer_list>

#include "api/config/client_config.h"
#include "core/error.h"
#include "core/files.h"
#include "core/small_file.h"
#include "net/channel.h"
#include "net/rpc/address.h"
#include "net/rpc/certificates.h"

namespace tercet {

/// One table of a configuration file. Its errors name the file, the line and the key.
class Section {
 public:
  Section(std::filesystem::path file, const toml::table& table) : file_(std::move(file)), table_(table) {}

  void allow_only(std::initializer_list<std::string_view> keys) const {
    for (const auto& [key, value] : table_) {
      if (std::find(keys.begin(), keys.end(), key.str()) != keys.end()) continue;
      std::string known;
      for (const std::string_view each : keys) known += concat(known.empty() ? "" : ", ", each);
      reject(key.str(), "is not a known key here (known: ", known, ")");
    }
  }

  [[nodiscard]] bool has(std::string_view key) const { return table_.contains(key); }

  [[nodiscard]] int number(std::string_view key, int least, int most) const {
    const auto* value = node(key).as_integer();
    if (value == nullptr || value->get() < least || value->get() > most) {
      reject(key, "must be a whole number from ", least, " to ", most);
    }
    return static_cast<int>(value->get());
  }

  /// What `convert` makes of the key's text.
  template <class Convert>
  [[nodiscard]] auto read(std::string_view key, Convert convert) const {
    const auto* value = node(key).as_string();
    if (value == nullptr || value->get().empty()) reject(key, "must be some text in quotes");
    try {
      return convert(value->get());
    } catch (const Error& error) {
      reject(key, "cannot be used: ", error.what());
    }
  }

  [[nodiscard]] std::filesystem::path path(std::string_view key) const {
    return read(key, [&](const std::string& text) { return file_.parent_path() / text; });
  }

  [[nodiscard]] std::string trust(std::string_view key) const {
    return read(key, [&](const std::string& text) { return rpc::load_trust(file_.parent_path() / text); });
  }

  [[nodiscard]] Section table(std::string_view key) const {
    if (!node(key).is_table()) reject(key, "must be a table: [", key, "]");
    return {file_, *node(key).as_table()};
  }

  /// `cure` ends the error for a trust file that does not exist.
  [[nodiscard]] std::array<rpc::Endpoint, kParties> parties(std::string_view cure = {}) const {
    const toml::array* list = node("parties").as_array();
    if (list == nullptr || list->size() != kParties || !list->is_array_of_tables()) {
      reject("parties", "must be three [[parties]] tables, for parties 0, 1 and 2 in that order");
    }
    std::array<rpc::Endpoint, kParties> endpoints;
    for (int party = 0; party < kParties; ++party) {
      const Section each(file_, *list->at(party).as_table());
      each.allow_only({"address", "trust"});
      endpoints.at(party) = {party, each.read("address", rpc::Address::parse)};
      const std::filesystem::path file = each.path("trust");
      if (std::error_code unknown; !cure.empty() && !std::filesystem::exists(file, unknown) && !unknown)
        each.reject("trust", "cannot be used: ", file.string(), " does not exist. ", cure);
      endpoints.at(party).trust = each.trust("trust");
    }
    return endpoints;
  }

  template <class... Parts>
  [[noreturn]] void reject(std::string_view key, const Parts&... parts) const {
    const toml::node& place = has(key) ? *table_.get(key) : table_;
    fail(ErrorKind::bad_input, file_.string(), ", line ", place.source().begin.line, ": \"", key, "\" ",
         parts...);
  }

 private:
  [[nodiscard]] const toml::node& node(std::string_view key) const {
    if (!has(key)) reject(key, "is missing");
    return *table_.get(key);
  }

  std::filesystem::path file_;
  const toml::table& table_;
};

/// Throws bad_input unless the file is TOML of a version that this release reads.
inline toml::table parse_config(const std::filesystem::path& file) try {
  const std::string text = read_small_file(file, /*mebibytes=*/1);
  // toml++ limits the nesting of values, but recurses through the parts of a dotted key without a limit.
  if (constexpr int kMostDots = 4096; std::ranges::count(text, '.') > kMostDots) {
    fail(ErrorKind::bad_input, file.string(),
         " nests too deeply, or is no configuration of Tercet's: it has over ", kMostDots, " dots.");
  }
  toml::table table = toml::parse(text);
  const Section top(file, table);
  if (top.number("version", 1, 1 << 20) != kConfigVersion) {
    top.reject("version", "is newer than this Tercet, which reads version ", kConfigVersion,
               ". Upgrade Tercet.");
  }
  return table;
} catch (const toml::parse_error& error) {
  fail(ErrorKind::bad_input, file.string(), ", line ", error.source().begin.line, ": ", error.description());
}

}  // namespace tercet
