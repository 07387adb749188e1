#include "party/serve/trust_watch.h"

#include "api/trust/trust_config.h"
#include "api/trust/trust_decisions.h"
#include "api/trust/trust_roster.h"
#include "client/cluster/cluster.h"
#include "core/files.h"
#include "net/rpc/mesh.h"
#include "party/access/access.h"
#include "tests/cluster/cluster_files.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;

/// Party 0's files and its transport, with no peer running.
class Watched : public testing::Test, protected ClusterFiles {
 protected:
  bool logs(const std::string& text) {
    return eventually([&] {
      const std::lock_guard lock(mutex);
      return log.find(text) != std::string::npos;
    });
  }

  const std::filesystem::path file = config_file(0);
  const PartyConfig config = load_party_config(file);
  std::mutex mutex;
  std::string log;
  rpc::Mesh mesh{{.credentials = config.credentials, .parties = config.parties, .connections = 1}};
  rpc::Server server{{.listen = config.listen,
                      .credentials = config.credentials,
                      .parties = config.parties,
                      .methods = {mesh.method()}}};
  CertificateDates dates{trust_of(config), 0};
  Access access{folder.path(), trust_of(config)};
  TrustWatch watch{config,
                   [this](LogLevel /*level*/, const std::string& line) {
                     const std::lock_guard lock(mutex);
                     log += line + '\n';
                   },
                   mesh,
                   server,
                   dates,
                   access};
};

TEST_F(Watched, FilesThatCannotBeUsedChangeNothingUntilTheyAreWhole) {
  const std::string authority = read_file(folder.path() / "party0/authority.crt");
  const std::string pin = rpc::self_sign({.name = "party 1", .party = 1}, std::chrono::days(9)).certificate;
  folder.write("party0/authority.crt", authority + pin.substr(0, pin.size() / 2));
  EXPECT_TRUE(logs("cut short"));
  folder.write("party0/party.key", rpc::make_authority().key);
  folder.write("party0/authority.crt", authority);
  {
    TrustFolder files(file);
    pin_party(files, 1, rpc::read_identity(pin),
              {.address = rpc::free_loopback_addresses()[0], .replace = true});
  }
  EXPECT_TRUE(logs("party.key is not the key of"));
  EXPECT_EQ(mesh.endpoint(1).trust, config.parties[1].trust);

  folder.write("party0/party.key", config.credentials.key);
  EXPECT_TRUE(logs("the certificate of party 1 expires on"));
  const rpc::Endpoint expected = load_party_config(file).parties[1];
  EXPECT_EQ(expected.trust, pin + '\n');
  EXPECT_EQ(mesh.endpoint(1).trust, expected.trust);
  EXPECT_EQ(mesh.endpoint(1).address, expected.address);
  EXPECT_NE(expected.address, config.parties[1].address);
}

TEST_F(Watched, TheTransportsLimitsComeFromTheFile) {
  const auto with = [&](const std::string& keys) {
    return load_party_config(folder.write("party0/other.toml", read_file(file) + "[transport]\n" + keys));
  };
  const PartyConfig read = with("stall_seconds = 40\nmax_client_calls = 7\n");
  EXPECT_EQ(read.patience.stall, 40s);
  EXPECT_EQ(read.transport.client_calls, 7);
  EXPECT_THAT([&] { with("idle_seconds = 0\n"); },
              fails_with(ErrorKind::bad_input, "\"idle_seconds\" must be"));
}

TEST(Roster, IsReadBackAndNoShorterTextPassesForIt) {
  const TemporaryFolder folder;
  const std::string digest(64, 'a');
  const std::string text = roster_text(
      {{{digest, {"Zo\u00eb \"z\"", {"client", "owner"}, digest}}}, {{{digest, "eve"}}, {"bob"}}});
  const rpc::Roster roster = load_roster(folder.write("roster.toml", text));
  EXPECT_EQ(roster.clients.at(digest).name, "Zo\u00eb \"z\"");
  EXPECT_EQ(roster_text(roster), text);
  for (std::size_t size = 0; size + 1 < text.size(); ++size) {
    EXPECT_THAT([&] { load_roster(folder.write("roster.toml", text.substr(0, size))); },
                fails_with(ErrorKind::bad_input, "roster.toml"))
        << size;
  }
}

TEST(Roster, AnExpiryOfAnyYearIsReadBack) {
  const TemporaryFolder folder;
  const std::string digest(64, 'a');
  for (const int year : {0, 985, 9999}) {
    const std::chrono::sys_days expiry = std::chrono::year(year) / 2 / 3;
    const std::string text = roster_text({{{digest, {"zoe", {"client"}, digest, expiry}}}, {}});
    EXPECT_EQ(load_roster(folder.write("roster.toml", text)).clients.at(digest).expiry, expiry) << text;
  }
}

}  // namespace
}  // namespace tercet::test
