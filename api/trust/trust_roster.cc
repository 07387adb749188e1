#include "api/trust/trust_roster.h"

#include "api/config/config_section.h"
#include "api/config/party_config.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

std::string as_it_is(const std::string& text) {
  return text;
}

std::string in_quotes(const std::string& text) {
  std::ostringstream quoted;
  quoted << toml::toml_formatter(toml::value(text), toml::format_flags::none);
  return quoted.str();
}

const toml::array& list_at(const Section& section, const toml::table& table, const char* key,
                           toml::node_type type) {
  const toml::array* list = table[key].as_array();
  if (list == nullptr || !(list->empty() || list->is_homogeneous(type))) {
    section.reject(key, "must be a list of ", type, "s, which may be empty: ", key, " = []");
  }
  return *list;
}

std::chrono::sys_seconds read_expiry(const Section& client, const toml::table& table) {
  const std::optional<toml::date> date = table["expiry"].value<toml::date>();
  if (!date) client.reject("expiry", "must be a date, such as 2031-05-17");
  return std::chrono::sys_days(std::chrono::year(date->year) / date->month / date->day);
}

void read_client(const fs::path& file, const toml::table& table, rpc::Roster& roster) {
  const Section client(file, table);
  client.allow_only({"name", "roles", "expiry", "fingerprint", "key"});
  rpc::Admitted admitted = {.name = client.read("name", as_it_is),
                            .key_digest = client.read("key", parse_fingerprint),
                            .expiry = read_expiry(client, table)};
  for (const toml::node& role : list_at(client, table, "roles", toml::node_type::string)) {
    try {
      admitted.roles.insert(parse_role(role.as_string()->get()));
    } catch (const Error& error) {
      client.reject("roles", "cannot be used: ", error.what());
    }
  }
  if (!roster.clients.emplace(client.read("fingerprint", parse_fingerprint), std::move(admitted)).second) {
    client.reject("fingerprint", "is listed twice");
  }
}

void read_revocation(const Section& entry, rpc::Revoked& revoked) {
  entry.allow_only({"name", "key"});
  const std::string name = entry.read("name", as_it_is);
  if (entry.has("key")) {
    revoked.keys[entry.read("key", parse_fingerprint)] = name;
  } else {
    revoked.names.insert(name);
  }
}

}  // namespace

rpc::Roster load_roster(const fs::path& file) {
  const toml::table table = parse_config(file);
  const Section top(file, table);
  top.allow_only({"version", "clients", "revoked"});
  rpc::Roster roster;
  for (const toml::node& each : list_at(top, table, "clients", toml::node_type::table))
    read_client(file, *each.as_table(), roster);
  for (const toml::node& each : list_at(top, table, "revoked", toml::node_type::table))
    read_revocation({file, *each.as_table()}, roster.revoked);
  return roster;
}

std::string roster_text(const rpc::Roster& roster) {
  std::string text =
      concat("# Written by `tercet operator admit` and `tercet operator revoke`.\nversion = ", kConfigVersion,
             "\n\nclients = [\n");
  for (const auto& [fingerprint, client] : roster.clients) {
    std::string roles;
    for (const std::string& role : client.roles) roles += concat(roles.empty() ? "" : ", ", in_quotes(role));
    text += concat("  { name = ", in_quotes(client.name), ", roles = [", roles,
                   "], expiry = ", rpc::date_text(client.expiry), ", fingerprint = \"", fingerprint,
                   "\", key = \"", client.key_digest, "\" },\n");
  }
  text += "]\n\nrevoked = [\n";
  for (const auto& [key, name] : roster.revoked.keys)
    text += concat("  { name = ", in_quotes(name), ", key = \"", key, "\" },\n");
  for (const std::string& name : roster.revoked.names)
    text += concat("  { name = ", in_quotes(name), " },\n");
  return text + "]\n";
}

std::string parse_role(const std::string& name) {
  for (const char* role : {kClientRole, kContributorRole, kAnalystRole, kOwnerRole, kAdminRole}) {
    if (name == role) return name;
  }
  fail(ErrorKind::bad_input, "unknown role \"", name,
       "\". Choose from client, contributor, analyst, owner and admin.");
}

std::string parse_fingerprint(const std::string& text) {
  std::string digits;
  for (const unsigned char each : text) {
    if (each != ':') digits += static_cast<char>(std::tolower(each));
  }
  if (digits.size() == 64 && digits.find_first_not_of("0123456789abcdef") == std::string::npos) return digits;
  fail(ErrorKind::bad_input, "a fingerprint has 64 hexadecimal digits, as `tercet certificate` prints it");
}

}  // namespace tercet
