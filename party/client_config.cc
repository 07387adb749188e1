#include "party/client_config.h"

#include "party/config_section.h"

namespace tercet {

ClientConfig load_client_config(const std::filesystem::path& file) {
  const toml::table table = parse_config(file);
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
