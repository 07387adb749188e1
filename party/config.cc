#include "party/config.h"

#include <toml++/toml.h>

#include <algorithm>
#include <initializer_list>

#include "core/error.h"
#include "core/files.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// One table of a configuration file. Its errors name the file, the line and the key.
class Section {
 public:
  Section(fs::path file, const toml::table& table) : file_(std::move(file)), table_(table) {}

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

  [[nodiscard]] fs::path path(std::string_view key) const {
    return read(key, [&](const std::string& text) { return file_.parent_path() / text; });
  }

  [[nodiscard]] std::string trust(std::string_view key) const {
    return read(key, [&](const std::string& text) { return rpc::load_trust(file_.parent_path() / text); });
  }

  [[nodiscard]] Section table(std::string_view key) const {
    if (!node(key).is_table()) reject(key, "must be a table: [", key, "]");
    return {file_, *node(key).as_table()};
  }

  [[nodiscard]] std::array<rpc::Endpoint, kParties> parties() const {
    const toml::array* list = node("parties").as_array();
    if (list == nullptr || list->size() != kParties || !list->is_array_of_tables()) {
      reject("parties", "must be three [[parties]] tables, for parties 0, 1 and 2 in that order");
    }
    std::array<rpc::Endpoint, kParties> endpoints;
    for (int party = 0; party < kParties; ++party) {
      const Section each(file_, *list->at(party).as_table());
      each.allow_only({"address", "trust"});
      endpoints.at(party) = {party, each.read("address", rpc::Address::parse), each.trust("trust")};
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

  fs::path file_;
  const toml::table& table_;
};

toml::table parse(const fs::path& file) try {
  toml::table table = toml::parse(read_file(file));
  const Section top(file, table);
  if (top.number("version", 1, 1 << 20) != kConfigVersion) {
    top.reject("version", "is newer than this Tercet, which reads version ", kConfigVersion,
               ". Upgrade Tercet.");
  }
  return table;
} catch (const toml::parse_error& error) {
  fail(ErrorKind::bad_input, file.string(), ", line ", error.source().begin.line, ": ", error.description());
}

PartyLimits read_limits(const Section& section) {
  section.allow_only({"connections", "max_running", "max_requests", "max_loaded_models", "cache_mib",
                      "max_sequences", "prepared_mib"});
  PartyLimits limits;
  const auto read = [&](std::string_view key, int& value, int most) {
    if (section.has(key)) value = section.number(key, 1, most);
  };
  read("connections", limits.connections, 32);
  read("max_running", limits.max_running, 1024);
  read("max_requests", limits.max_requests, 1024);
  read("max_loaded_models", limits.max_loaded_models, 1024);
  read("cache_mib", limits.cache_mib, 1 << 24);
  read("max_sequences", limits.max_sequences, 1024);
  if (section.has("prepared_mib")) limits.prepared_mib = section.number("prepared_mib", 0, 1 << 24);
  return limits;
}

LinkKind parse_link_kind(const std::string& name) {
  for (const LinkKind link : {LinkKind::lan, LinkKind::wan}) {
    if (name == link_name(link)) return link;
  }
  fail(ErrorKind::bad_input, "unknown link \"", name, "\". Choose lan or wan.");
}

}  // namespace

PartyConfig load_party_config(const fs::path& file) {
  const toml::table table = parse(file);
  const Section top(file, table);
  if (!top.has("party"))
    top.reject("party", "is missing. mpc-party needs a party.toml, not a client's file.");
  top.allow_only({"version", "party", "listen", "device", "data", "certificate", "key", "client_trust",
                  "link", "weakest_protocol", "parties", "limits"});
  PartyConfig config;
  config.party = top.number("party", 0, kParties - 1);
  config.listen = top.read("listen", rpc::Address::parse);
  if (top.has("device")) config.device = top.read("device", parse_device_choice);
  if (top.has("link")) config.link = top.read("link", parse_link_kind);
  if (top.has("weakest_protocol")) config.weakest_protocol = top.read("weakest_protocol", parse_protocol);
  config.data = top.path("data");
  config.credentials = rpc::load_credentials(top.path("certificate"), top.path("key"));
  config.client_trust = top.trust("client_trust");
  config.parties = top.parties();
  if (top.has("limits")) config.limits = read_limits(top.table("limits"));
  if (rpc::read_identity(config.credentials.certificate).party != config.party) {
    top.reject("certificate", "is not one for party ", config.party, ": it lacks the DNS name ",
               rpc::party_host_name(config.party));
  }
  return config;
}

ClientConfig load_client_config(const fs::path& file) {
  const toml::table table = parse(file);
  const Section top(file, table);
  if (top.has("party"))
    top.reject("party", "shows that this is a party's file. Use client.toml or admin.toml.");
  top.allow_only({"version", "certificate", "key", "parties", "lock_folder"});
  ClientConfig config;
  config.credentials = rpc::load_credentials(top.path("certificate"), top.path("key"));
  config.parties = top.parties();
  if (top.has("lock_folder")) config.lock_folder = top.path("lock_folder");
  return config;
}

}  // namespace tercet
