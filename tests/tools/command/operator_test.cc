#include <fstream>

#include "net/rpc/certificates.h"
#include "tests/support/eventually.h"
#include "tests/tools/command/trial_cluster.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::string fingerprint(const std::string& file) {
  return rpc::read_identity(read_file(file)).fingerprint;
}

/// The folders of three operators who have pinned each other.
class Operators : public TinyModelTest {
 protected:
  void SetUp() override {
    for (int party = 0; party < 3; ++party)
      must({"operator", "init", at(party), "--party", concat(party), "--hosts", hosts, "--days",
            party == 2 ? "20" : "365"});
    for (int party = 0; party < 3; ++party) {
      for (const int peer : {(party + 1) % 3, (party + 2) % 3})
        must(pin(party, at(peer) + "/party.crt", peer));
    }
  }

  std::string must(const Words& arguments) {
    const Outcome outcome = tercet(arguments);
    if (outcome.code != 0) throw std::runtime_error(outcome.err);
    return outcome.out;
  }

  [[nodiscard]] std::string at(const auto& who) const { return folder.path() / concat("at-", who); }
  [[nodiscard]] Words as(const std::string& who) const { return {"--cluster", at(who) + "/client.toml"}; }

  [[nodiscard]] Words pin(int party, const std::string& file, int peer) const {
    return {"operator", "pin", at(party), file, "--party", concat(peer), "--fingerprint", fingerprint(file)};
  }

  [[nodiscard]] Words admit(int party, const std::string& who, const std::string& roles) const {
    const std::string file = at(who) + "/client.crt";
    return {"operator", "admit", at(party), file, "--roles", roles, "--fingerprint", fingerprint(file)};
  }

  void make_client(const std::string& who, const std::string& name) {
    std::string files;
    std::string fingerprints;
    for (int party = 0; party < 3; ++party) {
      files += concat(party == 0 ? "" : ",", at(party), "/party.crt");
      fingerprints += concat(party == 0 ? "" : ",", fingerprint(at(party) + "/party.crt"));
    }
    must({"client", "init", at(who), "--name", name});
    must({"client", "join", at(who), "--hosts", hosts, "--certificates", files, "--fingerprints",
          fingerprints});
  }

  void start() {
    for (int party = 0; party < 3; ++party)
      parties.at(party).emplace("mpc-party", Words{"--config", at(party) + "/party.toml"});
  }

  /// For each party, why `who` cannot call it. Empty if all three refuse.
  Words faults(const std::string& who) {
    Words found;
    std::istringstream lines(tercet(Words{"cluster", "status", "--json"} + as(who)).out);
    for (std::string line; std::getline(lines, line);) found.push_back(json::parse(line).at("fault"));
    return found;
  }

  const std::string hosts = free_addresses();
  std::array<std::optional<Program>, 3> parties;
};

TEST_F(Operators, ServeAModelAndNoneCanMintAnIdentityForTheOthers) {
  make_client("ada", "ada");
  for (int party = 0; party < 3; ++party) must(admit(party, "ada", party == 2 ? "client" : "client,owner"));
  make_client("rogue", "ada");
  must(admit(0, "rogue", "admin") + Words{"--same-identity"});
  start();
  ASSERT_TRUE(eventually([&] { return tercet(Words{"cluster", "status"} + as("ada")).code == 0; }));
  EXPECT_THAT(tercet(Words{"cluster", "status"} + as("ada")).err,
              HasSubstr("the certificate of party 2 expires on"));

  // Operator 0's word gives neither a role nor a name at the others.
  const Words share = Words{"model", "share", tiny(), "--name", "films"} + as("ada");
  expect_failure(4, share, "party 2: the certificate of \"ada\" may not share");
  EXPECT_EQ(faults("rogue"), (Words{"", "certificate", "certificate"}));

  // Nor does its signature, whatever that says.
  const rpc::Credentials signer = rpc::load_credentials(at(0) + "/party.crt", at(0) + "/party.key");
  for (const rpc::Identity& claim :
       {rpc::Identity{.name = "ada", .roles = {"admin"}}, rpc::Identity{.name = "party 0", .party = 0},
        rpc::Identity{.name = "party 1", .party = 1}}) {
    const rpc::Credentials minted = rpc::issue(signer, claim);
    folder.write("at-rogue/client.crt", minted.certificate + signer.certificate);
    folder.write("at-rogue/client.key", minted.key);
    EXPECT_EQ(faults("rogue"), Words{}) << claim.name;
  }

  must(admit(2, "ada", "client,owner"));
  ASSERT_TRUE(eventually([&] { return tercet(share).code == 0; }));
  EXPECT_EQ(results(Words{"classify", "--model", "films", "a fine film"} + as("ada")).size(), 1);

  must({"operator", "rotate", at(1)});
  must(pin(0, at(1) + "/party.next.crt", 1));
  expect_failure(4, {"operator", "switch", at(1)}, "--force");
  must({"operator", "revoke", at(2), "--fingerprint", fingerprint(at(1) + "/party.crt")});
  EXPECT_TRUE(eventually([&] {
    return testing::Value(tercet(Words{"cluster", "status"} + as("ada")).out,
                          testing::ContainsRegex("party 2 -> party 1 +[0-9.:]+ +certificate"));
  }));
}

TEST_F(Operators, ANameThatIsOrWasInUseIsGivenOnlyOnPurpose) {
  must({"client", "init", at("ada"), "--name", "ada \"the\\first\""});
  must({"client", "init", at("other"), "--name", "ada \"the\\first\""});
  must(admit(0, "ada", "client"));
  expect_failure(2, admit(0, "other", "client"), "--same-identity");
  must({"operator", "revoke", at(0), "--name", "ada \"the\\first\""});
  expect_failure(2, admit(0, "other", "client"), "--same-identity");
  expect_failure(2, admit(0, "ada", "client") + Words{"--same-identity"}, "has been revoked");
  must(admit(0, "other", "analyst") + Words{"--same-identity"});
  EXPECT_THAT(must({"operator", "list", at(0)}),
              testing::ContainsRegex("admitted +analyst .*" + fingerprint(at("other") + "/client.crt")));
}

TEST_F(Operators, MistakesAreRefusedAndChangeNothing) {
  const std::string before = must({"operator", "list", at(0)});
  const std::string second = at(1) + "/party.crt";
  const auto pin_as_second = [&](const std::string& file) {
    return Words{"operator", "pin", at(0), file, "--party", "1", "--fingerprint", fingerprint(second)};
  };
  must({"client", "init", at("ada"), "--name", "ada"});
  expect_failure(2, pin_as_second(at(2) + "/party.crt"), "does not have that fingerprint");
  expect_failure(2, pin_as_second(at(1) + "/party.key"), "holds a private key");
  expect_failure(
      2, pin_as_second(folder.write("two.crt", read_file(second) + rpc::make_authority().certificate)),
      "holds 2");
  expect_failure(2, pin(0, second, 2), "is party 1's, not party 2's");
  expect_failure(2, pin(0, at(0) + "/party.crt", 0), "only the other two");
  expect_failure(
      2,
      pin(0,
          folder.write("old.crt",
                       rpc::self_sign({.name = "old", .party = 1}, std::chrono::days(-1)).certificate),
          1),
      "expired");
  folder.write("at-ada/client.crt", rpc::issue(rpc::make_authority(), {.name = "ada"}).certificate);
  expect_failure(2, admit(0, "ada", "client"), "that key may be another's");
  expect_failure(2, {"operator", "revoke", at(0), "--name", "party 1"}, "only clients");
  expect_failure(2, admit(0, "ada", "root"), "unknown role");
  expect_failure(
      2, {"operator", "admit", at(0), second, "--roles", "admin", "--fingerprint", fingerprint(second)},
      "a party has no role");
  expect_failure(2, {"operator", "revoke", at(0), "--name", "nobody"}, "no client here");
  expect_failure(2, {"operator", "switch", at(0)}, "operator rotate");
  expect_failure(2, {"operator", "init", at(0), "--party", "0", "--hosts", hosts}, "never overwritten");
  EXPECT_EQ(must({"operator", "list", at(0)}), before);

  fs::remove(at(0) + "/pinned1.crt");
  EXPECT_THAT(Program("mpc-party", {"--config", at(0) + "/party.toml"}).wait().err,
              HasSubstr("tercet operator pin"));
}

TEST_F(Operators, ASwitchThatWasInterruptedLeavesAUsableKeyAndCanBeRepeated) {
  must({"operator", "rotate", at(0)});
  const std::string next = read_file(at(0) + "/party.next.crt");
  fs::rename(at(0) + "/party.next.key", at(0) + "/party.key");
  EXPECT_EQ(rpc::load_credentials(at(0) + "/party.crt", at(0) + "/party.key").certificate, next);
  must({"operator", "switch", at(0)});
  EXPECT_EQ(read_file(at(0) + "/party.crt"), next);
  EXPECT_EQ(fs::status(at(0) + "/party.key").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Operators, ANewAddressKeepsTheRestOfTheFile) {
  const std::string file = at(0) + "/party.toml";
  std::ofstream(file, std::ios::app) << "# Caf\u00e9's notes\n";
  std::string expected = read_file(file);
  const std::string old = hosts.substr(hosts.rfind(',') + 1);
  expected.replace(expected.find(old), old.size(), "[2001:db8::1]:7000");
  must(pin(0, at(2) + "/party.crt", 2) + Words{"--address", "[2001:db8::1]:7000"});
  EXPECT_EQ(read_file(file), expected);
}

TEST_F(TrialCluster, RevokesAClientOfItsAuthorityWhileItRuns) {
  const Words list = {"model", "list"};
  const Words analyst = {"--cluster", root + "/analyst.toml"};
  ASSERT_EQ(tercet({"operator", "revoke", root + "/party1", "--name", "analyst"}).code, 0);
  ASSERT_EQ(
      tercet({"operator", "revoke", root + "/party1", "--certificate", root + "/client/client.crt"}).code, 0);
  EXPECT_TRUE(eventually([&] { return tercet(list + client).code == 4; }));
  expect_failure(4, list + analyst, "did not accept the certificate");
  EXPECT_EQ(tercet(list + admin).code, 0);
}

}  // namespace
}  // namespace tercet::test
