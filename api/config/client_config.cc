#include "api/config/client_config.h"

#include <algorithm>

#include "api/config/descriptions.h"
#include "api/config/setting.h"

namespace tercet {
namespace {

auto client_settings() {
  return std::array{Setting{"version", concat(kConfigVersion), "", "The version of this file's format."},
                    Setting{"certificate", "A file", "",
                            "The client's certificate, in PEM. Its common name is the client's identity."},
                    Setting{"key", "A file", "", "Its private key."},
                    Setting{"parties", "Three `[[parties]]`", "", "As in party.toml."},
                    Setting{"lock_folder", "A folder", "None",
                            "Locked while the parties switch to a new sharing. `--local` sets it, so that "
                            "several commands on one machine can use the same stored models."}};
}

}  // namespace

std::string describe_client_settings() {
  return describe_settings("## client.toml", client_settings());
}

ClientConfig load_client_config(const std::filesystem::path& file) {
  const toml::table table = parse_config(file);
  const Section top(file, table);
  if (top.has("party"))
    top.reject("party", "shows that this is a party's file. Use client.toml or admin.toml.");
  read_settings(top, client_settings());
  ClientConfig config = {.file = file};
  config.credentials = rpc::load_credentials(top.path("certificate"), top.path("key"));
  config.parties = top.parties();
  if (top.has("lock_folder")) config.lock_folder = top.path("lock_folder");
  return config;
}

std::optional<ClientConfig> read_if_changed(const ClientConfig& config) try {
  ClientConfig now = load_client_config(config.file);
  const auto is_same = [](const rpc::Endpoint& left, const rpc::Endpoint& right) {
    return left.text() == right.text() && left.trust == right.trust;
  };
  const std::string& certificate = config.credentials.certificate;
  if (now.credentials.certificate == certificate && std::ranges::equal(now.parties, config.parties, is_same))
    return std::nullopt;
  // Records and budgets belong to the name.
  if (rpc::read_identity(now.credentials.certificate).name != rpc::read_identity(certificate).name)
    return std::nullopt;
  return now;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace tercet
