#include "api/config/party_config.h"

#include "client/cluster/cluster.h"
#include "core/error.h"
#include "core/files.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;
using test::fails_with;

class ConfigTest : public testing::Test {
 protected:
  ConfigTest() { init_cluster(folder.path(), hosts); }

  /// Loads party 1's file with one edit.
  auto loading(const std::string& from, const std::string& to) {
    std::string text = read_file(folder.path() / "party1/party.toml");
    const fs::path edited =
        folder.write("party1/edited.toml", text.replace(text.find(from), from.size(), to));
    return [=] { return load_party_config(edited); };
  }

  const test::TemporaryFolder folder;
  const std::array<std::string, kParties> hosts = {"localhost:7000", "192.0.2.1:7001", "[2001:db8::1]:7002"};
};

TEST_F(ConfigTest, APartysFolderWorksWhereverItIsCopied) {
  const test::TemporaryFolder host;
  fs::copy(folder.path() / "party1", host.path());
  fs::remove_all(folder.path());
  const PartyConfig config = load_party_config(host.path() / "party.toml");
  EXPECT_EQ(config.party, 1);
  EXPECT_EQ(config.listen.text(), "0.0.0.0:7001");
  EXPECT_EQ(config.data, host.path() / "data");
  for (int party = 0; party < kParties; ++party)
    EXPECT_EQ(config.parties.at(party).address.text(), hosts.at(party));
}

TEST_F(ConfigTest, TheLinkIsLanUnlessItIsSet) {
  EXPECT_EQ(loading("link = \"lan\"", "")().link, LinkKind::lan);
  EXPECT_EQ(loading("\"lan\"", "\"metro\"")().link, LinkKind::metro);
  init_cluster(folder.path() / "far", hosts, LinkKind::wan);
  EXPECT_EQ(load_party_config(folder.path() / "far/party2/party.toml").link, LinkKind::wan);
}

TEST_F(ConfigTest, KeysArePrivateAndEachIsInOnePlace) {
  std::vector<std::string> keys;
  for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
    if (entry.is_directory() || read_file(entry).find("PRIVATE KEY") == std::string::npos) continue;
    keys.push_back(entry.path().lexically_relative(folder.path()));
    EXPECT_EQ(entry.status().permissions(), fs::perms::owner_read | fs::perms::owner_write) << entry;
  }
  EXPECT_THAT(keys, testing::UnorderedElementsAre("authority/authority.key", "party0/party.key",
                                                  "party1/party.key", "party2/party.key", "admin/admin.key",
                                                  "client/client.key", "contributor/contributor.key",
                                                  "analyst/analyst.key", "owner/owner.key"));
}

TEST_F(ConfigTest, InitRefusesToOverwriteAndChecksHostsFirst) {
  EXPECT_THAT([&] { init_cluster(folder.path(), hosts); },
              fails_with(ErrorKind::bad_input, "already exists"));
  EXPECT_NO_THROW(load_client_config(folder.path() / "client.toml"));
  const fs::path other = folder.path() / "other";
  EXPECT_THAT(([&] { init_cluster(other, {"a:1", "b", "c:1"}); }), fails_with(ErrorKind::bad_input, "\"b\""));
  EXPECT_THAT(([&] {
                init_cluster(other, {"a:1", "b:1", "a:1"});
              }),
              fails_with(ErrorKind::bad_input, "twice"));
  EXPECT_FALSE(fs::exists(other));
}

TEST_F(ConfigTest, MistakesAreNamed) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"device =", "devise =", "line 5: \"devise\" is not a known key"},
      {"\"auto\"", "\"tpu\"", "\"device\" cannot be used"},
      {"\"lan\"", "\"wifi\"", "Choose lan, metro or wan"},
      {"version = 1", "version = 2", "Upgrade Tercet"},
      {"party = 1", "party = 3", "from 0 to 2"},
      {"party = 1", "party = 2", "is not one for party 2"},
      {"party = 1", "party = ", "line 3"},
      {"data = \"data\"", "", "\"data\" is missing"},
      {"localhost:7000", "localhost", "is not an address"},
      {"\"party.key\"", "\"lost.key\"", "lost.key"},
      {"[[parties]]", "[limits]\nmax_running = 0\n[[parties]]", "\"max_running\" must be a whole number"},
      {"party = 1", "party = 1\ngpus = []", "\"gpus\" must be a list"},
      {"party = 1", "party = 1\ngpus = [0, \"1\"]", "\"gpus\" must be a list"},
      {"party = 1", "party = 1\nlog_format = \"xml\"", "Choose text or json"},
      {"[[parties]]", "[monitoring]\nport = 1\n[[parties]]", "\"port\" is not a known key"},
      {"[[parties]]", "[limits]", "three [[parties]]"},
  };
  for (const auto& [from, to, message] : cases) {
    EXPECT_THAT(loading(from, to), fails_with(ErrorKind::bad_input, message));
  }
  EXPECT_EQ(loading("[[parties]]", "[limits]\nconnections = 7\n[[parties]]")().limits.connections, 7);
  const PartyLimits limits =
      loading("[[parties]]", "[limits]\ncache_mib = 9\nmax_sequences = 5\n[[parties]]")().limits;
  EXPECT_EQ(limits.cache_mib, 9);
  EXPECT_EQ(limits.max_sequences, 5);
  EXPECT_EQ(limits.prepared_mib, 0);
  EXPECT_EQ(loading("party = 1", "party = 1\ngpus = [2, 0]")().gpus, (std::vector{2, 0}));
  EXPECT_THAT([&] { load_client_config(folder.path() / "party0/party.toml"); },
              fails_with(ErrorKind::bad_input, "Use client.toml"));
  EXPECT_THAT([&] { load_party_config(folder.path() / "admin.toml"); },
              fails_with(ErrorKind::bad_input, "needs a party.toml"));
}

}  // namespace
}  // namespace tercet
