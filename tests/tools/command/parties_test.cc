#include <chrono>
#include <csignal>
#include <fstream>

#include "tests/tools/command/trial_cluster.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

constexpr double kTolerance = 0.05;

// The owner proves a plan exactly when it loads the weights to share them.
const auto kShared = HasSubstr("proving the number plan");

using Local = TinyModelTest;

TEST_F(Local, GivesTransformersOutputsAndItsCost) {
  expect_reference_outputs("roberta-classifier", {"--local", "--model", tiny("roberta-classifier")},
                           kTolerance);
  EXPECT_THAT(last_messages, HasSubstr("no separation of trust"));
  EXPECT_THAT(last_messages, testing::ContainsRegex("cost: [0-9.]+ s, [0-9.]+ .?B .* [0-9]+ rounds"));
}

TEST_F(Local, SharesOnlyANewOrChangedCheckpoint) {
  const std::string model = copy_of("bert-classifier");
  const Words classify = {"classify", "--local", "--model", model, "a"};
  results(classify);
  EXPECT_THAT(last_messages, kShared);
  results(classify);
  EXPECT_THAT(last_messages, Not(kShared));

  const std::string weights = model + "/model.safetensors";
  fs::last_write_time(weights, fs::last_write_time(weights) - std::chrono::seconds(1));
  results(classify);
  EXPECT_THAT(last_messages, kShared);
  EXPECT_EQ(results({"model", "list", "--local"}).size(), 1);
}

TEST_F(Local, SharesADamagedModelAgain) {
  const Words classify = {"classify", "--local", "--model", tiny(), "a"};
  const json before = results(classify).at(0);
  fs::path largest = folder.write("empty", "");
  for (const auto& entry : fs::recursive_directory_iterator(home())) {
    if (entry.is_regular_file() && entry.file_size() > fs::file_size(largest)) largest = entry.path();
  }
  std::string content = read_file(largest);
  content[content.size() / 2] ^= 1;
  std::ofstream(largest, std::ios::binary) << content;

  EXPECT_NEAR(results(classify).at(0).at("score"), before.at("score"), kTolerance);
  EXPECT_THAT(last_messages, kShared);
}

TEST_F(Local, TheExampleRuns) {
  const json expected = results({"classify", "--clear", "float", "--model", tiny(), "a"}).at(0);
  const Outcome outcome =
      Program("example-classify", {tiny(), "a"}, {.environment = {"TERCET_HOME=" + home().string()}}).wait();
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, testing::StartsWith(expected.at("label")));
}

TEST_F(Local, BenchGivesTheSameCountsForAModelAndItsPlan) {
  const Words bench = {"bench", "model", "--tokens", "19", "--batch", "2", "--repeat", "2"};
  const json real = results(bench + Words{"--model", tiny()}).at(0);
  EXPECT_EQ(real.at("task"), "classify");
  EXPECT_GT(real.at("bytes"), real.at("online_bytes"));
  EXPECT_GT(real.at("upload_bytes"), 0);
  EXPECT_GT(real.at("loopback_bytes"), real.at("online_bytes"));
  EXPECT_LT(real.at("worst_error"), kTolerance);
  EXPECT_LE(real.at("min_seconds"), real.at("seconds"));

  const std::string plan = folder.write("plan.json", tercet({"model", "inspect", tiny(), "--json"}).out);
  const json drawn = results(bench + Words{"--plan", plan}).at(0);
  EXPECT_EQ(drawn.at("checked"), true);
  for (const char* field : {"bytes", "online_bytes", "rounds"}) EXPECT_EQ(drawn.at(field), real.at(field));
  expect_failure(2, {"bench", "model", "--model", tiny(), "--tokens", "65"}, "64");

  const json prepared = results(bench + Words{"--model", tiny(), "--prepared"}).at(0);
  EXPECT_EQ(prepared.at("prepared"), true);
  EXPECT_LT(prepared.at("worst_error"), kTolerance);
  EXPECT_GT(prepared.at("bytes"), real.at("bytes"));
  EXPECT_LT(prepared.at("online_bytes"), real.at("bytes"));
  // For the offer of a preparation, and the hand-over of the rows.
  EXPECT_EQ(prepared.at("rounds"), real.at("rounds").get<int>() + 2);
  expect_failure(2, bench + Words{"--model", tiny(), "--prepared", "--cut-layer", "0"}, "--prepared");
}

TEST_F(Local, BenchCarriesAllTrafficOverAShapedLink) {
  const Words bench = {"bench", "model",    "--model", tiny(),   "--tokens",
                       "8",     "--repeat", "1",       "--link", "400,5"};
  const json shaped = results(bench).at(0);
  EXPECT_EQ(shaped.at("link").at("setting"), "wan");
  EXPECT_GE(shaped.at("seconds"), shaped.at("rounds").get<int>() * 0.0025);
  EXPECT_GT(shaped.at("busiest_link_bytes"), shaped.at("bytes").get<int>() / 12);
  EXPECT_GT(shaped.at("predicted_seconds"), shaped.at("rounds").get<int>() * 0.0025);
  EXPECT_FALSE(shaped.contains("loopback_bytes"));
  expect_failure(2, bench + Words{"--cluster", "client.toml"}, "--link");
}

TEST_F(Local, BenchRunsThreadsAndTellsTheModelsMemoryFromTheRequests) {
  const Words bench = {"bench", "model", "--model", tiny(), "--tokens", "32", "--repeat", "1"};
  const json apart = results(bench).at(0);
  const json together = results(bench + Words{"--threads", "--batch", "8"}).at(0);
  EXPECT_EQ(together.at("threads"), true);
  EXPECT_LT(together.at("worst_error"), kTolerance);
  EXPECT_EQ(together.at("rounds"), apart.at("rounds"));
  EXPECT_GT(together.at("loopback_bytes"), together.at("online_bytes"));
  EXPECT_EQ(apart.at("model_host_bytes").size(), 3);
  EXPECT_EQ(together.at("model_host_bytes").size(), 1);
  EXPECT_EQ(together.at("model_device_bytes"), apart.at("model_device_bytes"));
  for (int party = 0; party < 3; ++party) {
    EXPECT_GT(apart.at("model_device_bytes").at(party), 0);
    EXPECT_GT(together.at("request_device_bytes").at(party), apart.at("request_device_bytes").at(party));
  }
  expect_failure(2, bench + Words{"--threads", "--cluster", "client.toml"}, "--threads");
}

TEST_F(Local, OneProcessRunsAllThePartiesOrOne) {
  const std::string root = folder.path() / "cluster";
  ASSERT_EQ(tercet({"cluster", "init", root, "--hosts", free_addresses()}).code, 0);
  const Words first = {"--config", root + "/party0/party.toml"};
  const auto refusal = [](const Words& words) {
    const Outcome outcome = Program("mpc-party", words).wait();
    EXPECT_EQ(outcome.code, 2);
    return outcome.err;
  };
  EXPECT_THAT(refusal(first + first), HasSubstr("once, or three times"));
  EXPECT_THAT(refusal(first + first + first), HasSubstr("a second file for party 0"));
  EXPECT_THAT(refusal(first + first + first + Words{"--listen", "127.0.0.1:1"}), HasSubstr("--listen"));
}

TEST_F(Local, BenchLeavesNoSharesBehind) {
  const fs::path scratch = folder.path() / "scratch";
  folder.write("scratch/tercet-bench-killed/shares", "left by an interrupted run");
  const Outcome outcome = tercet({"bench", "model", "--model", tiny(), "--tokens", "4", "--repeat", "1"},
                                 {.environment = {"TMPDIR=" + scratch.string()}});
  EXPECT_EQ(outcome.code, 0) << outcome.err;
  EXPECT_TRUE(fs::is_empty(scratch));
}

TEST_F(TrialCluster, SharesRunsListsAndRemovesAModel) {
  EXPECT_GT(results(share + admin + with_embed).at(0).at("upload_bytes"), 0);
  expect_reference_outputs("bert-classifier", films, kTolerance);
  EXPECT_EQ(results(Words{"model", "list"} + client).at(0).at("name"), "films");
  EXPECT_EQ(results(Words{"model", "inspect", "films"} + client), results({"model", "inspect", tiny()}));
  EXPECT_THAT(tercet(Words{"model", "inspect", "films"} + client).out, HasSubstr("proven, 0 calibrated"));
  const json timed = results(Words{"bench", "model", "--tokens", "8", "--repeat", "1"} + films).at(0);
  EXPECT_EQ(timed.at("checked"), false);
  EXPECT_EQ(timed.at("parties").size(), 3);
  EXPECT_THAT(last_messages, HasSubstr("not checked"));
  expect_failure(4, Words{"bench", "model", "--tokens", "8", "--trace", folder.path() / "trace"} + films,
                 "may not trace");
  expect_failure(4, Words{"bench", "model", "--tokens", "8", "--prepared"} + films, "prepared_mib");

  EXPECT_EQ(tercet(Words{"model", "remove", "films"} + admin).code, 0);
  expect_failure(2, Words{"classify", "a"} + films, "films");
}

TEST_F(TrialCluster, RolesAndTasksLimitAClient) {
  expect_failure(4, share + client, "role");
  expect_failure(2, share + admin + Words{"--tasks", "tag"}, "cannot tag");
  results(share + admin);
  EXPECT_EQ(results(Words{"classify", "a"} + films).size(), 1);
  expect_failure(2, Words{"embed", "a"} + films, "cannot embed");
  expect_failure(4, Words{"model", "remove", "films"} + client, "role");
}

TEST_F(TrialCluster, ADeadPartyIsNamed) {
  results(share + admin);
  parties.signal(1, SIGKILL);
  expect_failure(3, Words{"classify", "a", "--patience", "0.5"} + films, "party 1");
  expect_failure(3, Words{"cluster", "status"} + client, "party 1");
}

}  // namespace
}  // namespace tercet::test
