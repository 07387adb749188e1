#include "tests/tools/command/trial_cluster.h"

namespace tercet::test {
namespace {

using testing::HasSubstr;
using testing::Not;

using ProtocolCommand = TinyModelTest;
using ClusterProtocols = TrialCluster;

TEST_F(ProtocolCommand, ExactOutputIsTheClearEnginesAndLocalPartiesShareAgainAsNeeded) {
  const Words classify = {"classify", "--model", tiny(), "a fine film"};
  const std::vector<json> expected = results(classify + Words{"--clear", "fixed", "--exact"});
  results(classify + Words{"--local"});
  EXPECT_EQ(results(classify + Words{"--local", "--exact"}), expected);
  EXPECT_THAT(last_messages, HasSubstr("sharing the model again, for replicated too"));
  EXPECT_EQ(results(classify + Words{"--local", "--protocol", "aby3", "--exact"}), expected);
  EXPECT_THAT(last_messages, Not(HasSubstr("sharing")));
  EXPECT_EQ(results(classify + Words{"--local", "--protocol", "bgw"}), expected);
  EXPECT_EQ(results({"model", "list", "--local"}).at(0).at("protocols"),
            json({"masked", "replicated", "aby3", "bgw"}));

  results(classify + Words{"--clear", "float", "--exact"});
  EXPECT_THAT(last_messages, HasSubstr("--exact has no effect"));
}

TEST_F(ProtocolCommand, ASeededSampleRepeatsAndIsTheClearEngines) {
  const Words generate = {"generate",      "--model", tiny("llama3"), "--exact", "--max-tokens", "4",
                          "--temperature", "2",       "the film"};
  const std::vector<json> expected = replies_to(generate + Words{"--seed", "7", "--clear", "fixed"});
  EXPECT_EQ(replies_to(generate + Words{"--seed", "7", "--local"}), expected);
  EXPECT_EQ(replies_to(generate + Words{"--seed", "7", "--local", "--protocol", "aby3"}), expected);
  EXPECT_NE(replies_to(generate + Words{"--seed", "8", "--clear", "fixed"}), expected);
}

TEST_F(ProtocolCommand, ALocalPolicyFollowsACheckpointThatChanges) {
  const std::string model = copy_of("bert-classifier");
  EXPECT_EQ(results({"model", "policy", model, "--local", "--weakest-protocol", "aby3"})
                .at(0)
                .at("weakest_protocol"),
            "aby3");
  folder.write("bert-classifier/config.json", read_file(model + "/config.json") + '\n');
  expect_failure(4, {"classify", "--local", "--model", model, "a film"}, "Use --protocol aby3");
}

TEST_F(ClusterProtocols, SharesListsRefusesAndKeepsACollectionUnderItsOwn) {
  const Words classify = Words{"classify", "a film"} + films;
  expect_failure(2, share + admin + Words{"--protocol", "masked,abi3"}, "unknown protocol \"abi3\"");
  expect_failure(2, share + admin + Words{"--protocol", "bgw", "--weakest-protocol", "aby3"},
                 "nobody could run");
  EXPECT_EQ(results(share + admin).at(0).at("protocols"), json({"masked"}));
  expect_failure(4, classify + Words{"--exact"}, "tercet model share --protocol masked,replicated");

  results(share + admin + Words{"--protocol", "aby3,masked", "--weakest-protocol", "aby3"});
  EXPECT_THAT(tercet(Words{"model", "list"} + client).out, HasSubstr("masked,aby3"));
  EXPECT_THAT(tercet(Words{"model", "policy", "films", "--lift"} + admin).out,
              HasSubstr("none weaker than aby3"));
  expect_failure(4, classify, "Use --protocol aby3");

  const Words promise = {"--epsilon", "1", "--delta", "1e-5"};
  const Words release = Words{"collection", "release", "notes", "--statistic", "labels"} + promise + admin;
  results(Words{"collection", "create", "notes", "--model", "films", "--tokens", "8", "--protocol", "aby3"} +
          promise + admin);
  results(Words{"model", "policy", "films", "--weakest-protocol", "masked"} + admin);
  EXPECT_EQ(results(Words{"collection", "list"} + client).at(0).at("protocol"), "aby3");
  EXPECT_EQ(results(Words{"collection", "add", "notes", "a film"} + client).at(0).at("status"), "added");
  expect_failure(4, release + Words{"--protocol", "masked"}, "was made under aby3");
  EXPECT_EQ(results(release).at(0).at("records"), 1);
  EXPECT_EQ(results(classify).size(), 1);
}

TEST_F(ProtocolCommand, BenchmarksRunUnderTheProtocolAskedFor) {
  const Words op = {"bench",          "op", "linear",       "sample", "--tokens", "2", "--width",   "8",
                    "--hidden-width", "8",  "--vocabulary", "19",     "--repeat", "1", "--protocol"};
  std::map<std::string, json> bytes;
  for (const char* protocol : {"replicated", "aby3", "bgw"}) {
    const std::vector<json> rows = results(op + Words{protocol});
    EXPECT_EQ(rows.at(1).at("protocol"), protocol);
    bytes[protocol] = rows.at(0).at("bytes");
  }
  EXPECT_GT(bytes["aby3"], bytes["replicated"]);

  const Words model = {"bench", "model", "--model", tiny(), "--tokens", "3", "--repeat", "1", "--exact"};
  const json report = results(model).at(0);
  EXPECT_EQ(report.at("protocol"), "replicated");
  EXPECT_EQ(report.at("checked"), true);
  EXPECT_EQ(report.at("online_bytes"), report.at("bytes"));
  EXPECT_FALSE(report.at("operators").empty());
  expect_failure(2, model + Words{"--prepared"}, "masked protocol alone");
}

TEST_F(ProtocolCommand, ClusterInitWritesTheWeakestProtocolForEachParty) {
  const std::string root = folder.path() / "strict";
  const Words init = {"cluster", "init", root, "--hosts", free_addresses(), "--weakest-protocol"};
  expect_failure(2, init + Words{"strong"}, "unknown protocol");
  EXPECT_THAT(tercet(init + Words{"aby3"}).out, HasSubstr("--protocol aby3"));
  for (int party = 0; party < 3; ++party) {
    EXPECT_THAT(read_file(concat(root, "/party", party, "/party.toml")),
                HasSubstr("\nweakest_protocol = \"aby3\"\n"));
  }
}

}  // namespace
}  // namespace tercet::test
