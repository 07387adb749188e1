#include "client/cluster/operator_layout.h"

#include <algorithm>

#include "api/trust/trust_decisions.h"
#include "api/trust/trust_roster.h"
#include "client/cluster/layout.h"
#include "core/disk.h"
#include "core/error.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

using Files = std::vector<std::pair<std::string, std::string>>;

/// All or none.
void write_new(const fs::path& folder, const Files& files) {
  make_private_folder(folder);
  const Descriptor lock = lock_path(folder);
  std::error_code ignored;
  for (const auto& [name, content] : files) {
    if (!fs::exists(fs::symlink_status(folder / name, ignored))) continue;
    fail(ErrorKind::bad_input, (folder / name).string(),
         " already exists, and is never overwritten. Choose another folder.");
  }
  try {
    for (const auto& [name, content] : files) {
      write_all(create_file(folder / name, name.ends_with(".key") ? 0600 : 0644), content, folder / name);
    }
  } catch (const Error& error) {
    for (const auto& [name, content] : files) fs::remove(folder / name, ignored);
    fail(ErrorKind::bad_input, error.what());
  }
}

TrustFiles pin_files() {
  return {pin_file(0), pin_file(1), pin_file(2)};
}

}  // namespace

fs::path init_operator(const fs::path& folder, int party, const std::string& data, const Addresses& addresses,
                       const Wiring& wiring, std::chrono::days lifetime) {
  if (data.empty() || data.find_first_of("\"\\\n") != std::string::npos) {
    fail(ErrorKind::bad_input, "the data folder needs a name without quotes, backslashes or line ends");
  }
  const rpc::Credentials own = rpc::self_sign({.name = concat("party ", party), .party = party}, lifetime);
  TrustFiles trust = pin_files();
  trust.at(party) = "party.crt";
  write_new(folder, {{"party.key", own.key},
                     {"party.crt", own.certificate},
                     {kRosterFile, roster_text({})},
                     {"party.toml", party_toml({party, data, concat("roster = \"", kRosterFile, '"'), trust},
                                               addresses, wiring)}});
  return folder / "party.crt";
}

fs::path init_client(const fs::path& folder, const std::string& name, std::chrono::days lifetime) {
  const auto is_plain = [](unsigned char each) { return each >= ' ' && each < 0x7f && each != '?'; };
  if (name.empty() || name.size() > rpc::kLongestName || !std::ranges::all_of(name, is_plain)) {
    fail(ErrorKind::bad_input, "a client's name has 1 to ", rpc::kLongestName,
         " printable ASCII characters, and no \"?\"");
  }
  const rpc::Credentials own = rpc::self_sign({.name = name}, lifetime);
  write_new(folder, {{"client.key", own.key}, {"client.crt", own.certificate}});
  return folder / "client.crt";
}

fs::path join_cluster(const fs::path& folder, const Addresses& addresses,
                      const std::array<rpc::Identity, kParties>& parties) {
  if (!fs::exists(folder / "client.key")) {
    fail(ErrorKind::bad_input, folder.string(), " has no client.key. Make one with `tercet client init`.");
  }
  std::array<rpc::Endpoint, kParties> pinned;
  Files files = {{"client.toml", client_toml("client", "", addresses, pin_files())}};
  for (int party = 0; party < kParties; ++party) {
    check_pin(parties.at(party), party, pinned);
    pinned.at(party) = {party, addresses.at(party), parties.at(party).certificate};
    files.emplace_back(pin_file(party), parties.at(party).certificate);
  }
  write_new(folder, files);
  return folder / "client.toml";
}

}  // namespace tercet
