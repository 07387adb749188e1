// Single files that earlier releases wrote.

#include <fcntl.h>

#include "api/config/party_config.h"
#include "api/trust/trust_roster.h"
#include "core/error.h"
#include "models/tokenizer/tokenizer.h"
#include "party/store/share_file.h"
#include "runtime/profile/profile_file.h"
#include "tests/stored/samples.h"
#include "tests/tools/command/tiny_models.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;

TEST(StoredPlans, LoseNothingInBeingRead) {
  for (const int version : {1, 2, 3, 4}) {
    const std::string text = read_file(stored(concat("version-", version, "-plan.json")));
    const ModelCard card = card_from_json(text);
    EXPECT_EQ(card.decoder.has_value(), version % 2 == 0);
    json again = json::parse(card_to_json(card, /*with_tokenizer=*/false));
    again["version"] = version;
    for (const json& change : json::diff(json::parse(text), again))
      EXPECT_EQ(change.at("op"), "add") << change;
  }
}

TEST(StoredPlans, BecomeTheGraphsOfTheirCheckpoints) {
  for (const auto& [version, name] : {std::pair(1, "bert-classifier"), {2, "qwen2"}, {4, "qwen3"}}) {
    const ModelCard card = card_from_json(read_file(stored(concat("version-", version, "-plan.json"))));
    json graph = json::parse(card_to_json(read_card(tiny(name)))).at("graph");
    // Version 2 came from a GGUF file, which has the epsilon in single precision.
    for (json& node : graph) {
      if (version == 2 && node.contains("epsilon")) node["epsilon"] = node["epsilon"].get<float>();
    }
    EXPECT_EQ(json::parse(card_to_json(card)).at("graph"), graph) << name;
  }
}

TEST(StoredPlans, OfASentenceModelHasItsPromptsAndWidth) {
  const ModelCard card = card_from_json(read_file(stored("version-3-plan.json")));
  EXPECT_EQ(card.prompts, (Prompts{{{"query", "was the film good: "}, {"short", "a "}}, "query", false}));
  EXPECT_EQ(card.outputs_per_record(Task::embed, 1), 12);
}

TEST(StoredProfile, LosesNothingAndFitsItsModel) {
  const fs::path file = stored("version-1-profile.json");
  const Profile profile = read_profile(file);
  EXPECT_EQ(json::parse(profile_to_json(profile)), read_json(file));
  const ModelCard card = card_from_json(read_file(stored("version-1-plan.json")));
  EXPECT_EQ(profile.of(card, Task::classify).width, 3);
  EXPECT_EQ(profile.of(card, Task::embed).width, 32);
}

TEST(StoredCard, HasAGgufTokenizerThatGivesTheSameIds) {
  const fs::path path = stored("version-1-gguf-party2.shares");
  const ShareFile file(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path);
  const ModelCard card = card_from_json(read_card_json(file.header(), file.parts()));
  ASSERT_TRUE(card.tokenizer_files.contains("gguf_tokenizer.json"));
  const json expected = read_json(tiny("qwen2") + "/expected.json");
  json ids;
  for (const Token& token : Tokenizer(card.tokenizer_files).encode(expected.at("text").get<std::string>()))
    ids.push_back(token.id);
  EXPECT_EQ(ids, expected.at("ids"));
}

TEST(StoredRoster, HasItsClientAndItsRevocation) {
  const rpc::Roster roster = load_roster(stored("version-1-config/roster.toml"));
  ASSERT_EQ(roster.clients.size(), 1);
  const rpc::Admitted& ada = roster.clients.begin()->second;
  EXPECT_EQ(ada.name, "ada");
  EXPECT_THAT(ada.roles, testing::ElementsAre("analyst", "client"));
  EXPECT_THAT(roster.revoked.keys, testing::ElementsAre(testing::Pair(testing::SizeIs(64), "eve")));
}

/// The stored files, beside new keys under the names that they give.
class StoredConfig : public testing::Test {
 protected:
  StoredConfig() { fs::copy(stored("version-1-config"), folder.path()); }

  void issue(const fs::path& stem, const rpc::Identity& identity) const {
    const rpc::Credentials credentials = rpc::issue(authority, identity);
    folder.write(concat(stem.string(), ".crt"), credentials.certificate);
    folder.write(concat(stem.string(), ".key"), credentials.key);
    folder.write(stem.parent_path() / "authority.crt", authority.certificate);
  }

  void expect_parties(const std::array<rpc::Endpoint, kParties>& parties) const {
    for (int party = 0; party < kParties; ++party) {
      EXPECT_EQ(parties.at(party).address, (rpc::Address{"127.0.0.1", 7401 + party}));
      EXPECT_THAT(parties.at(party).trust, testing::HasSubstr(authority.certificate));
    }
  }

  const TemporaryFolder folder;
  const rpc::Credentials authority = rpc::make_authority();
};

TEST_F(StoredConfig, OfAParty) {
  issue("party", {.name = "party 0", .party = 0});
  const PartyConfig config = load_party_config(folder.path() / "party.toml");
  EXPECT_EQ(config.listen.text(), "127.0.0.1:7401");
  EXPECT_EQ(config.link, LinkKind::wan);
  EXPECT_EQ(config.weakest_protocol, Protocol::replicated);
  EXPECT_EQ(config.data, folder.path() / "data");
  EXPECT_THAT(config.client_trust, testing::HasSubstr(authority.certificate));
  expect_parties(config.parties);
  const PartyLimits& limits = config.limits;
  EXPECT_THAT(
      (std::array{limits.connections, limits.max_running, limits.max_requests, limits.max_loaded_models,
                  limits.cache_mib, limits.max_sequences, limits.prepared_mib}),
      testing::ElementsAre(2, 3, 5, 7, 11, 13, 17));
}

TEST_F(StoredConfig, OfAClientAndAnAdmin) {
  for (const std::string role : {"client", "admin"}) {
    issue(fs::path(role) / role, {.name = role, .roles = {role}});
    const ClientConfig config = load_client_config(folder.path() / (role + ".toml"));
    EXPECT_EQ(rpc::read_identity(config.credentials.certificate).name, role);
    expect_parties(config.parties);
  }
}

}  // namespace
}  // namespace tercet::test
