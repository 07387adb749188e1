#include <csignal>
#include <future>

#include "core/device.h"
#include "core/files.h"
#include "runtime/encode/clear_model.h"
#include "tests/cluster/test_cluster.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(Cluster, SharesListsRunsAndRemoves) {
  const TestCluster parties;
  Cluster admin(parties.path("admin.toml"));
  const Cluster client(parties.path("client.toml"));
  EXPECT_EQ(client.status()[1].address, parties.hosts[1]);
  EXPECT_THAT(client.status()[1].device, HasSubstr("cpu"));
  EXPECT_THAT([&] { return client.open_model("tiny"); }, fails_with(ErrorKind::bad_input, "it has: none"));

  std::array<std::uint64_t, 2> last{};
  const std::uint64_t uploaded = admin.share_model("tiny", *tiny_model(), [&](auto done, auto total) {
    EXPECT_GE(done, last[0]);
    last = {done, total};
  });
  EXPECT_EQ(last[0], last[1]);
  EXPECT_GT(uploaded, last[1]);

  const std::vector<StoredModel> models = client.list_models();
  ASSERT_EQ(models.size(), 1);
  EXPECT_EQ(models[0].architecture, "bert");
  EXPECT_EQ(models[0].problem, "");
  EXPECT_EQ(models[0].stored_bytes, fs::file_size(parties.share_file(0)) +
                                        fs::file_size(parties.share_file(1)) +
                                        fs::file_size(parties.share_file(2)));
  const RemoteModel model = client.open_model("tiny");
  EXPECT_EQ(card_to_json(model.card), card_to_json(tiny_model()->card));
  expect_right_answer(client);

  const auto traffic = [&](unsigned seed) {
    return client.run(model, Task::embed, random_batch(2, 8, seed)).traffic;
  };
  const Traffic first = traffic(1);
  EXPECT_GT(first.bytes, first.online_bytes);
  EXPECT_GT(first.rounds, 2);
  EXPECT_EQ(traffic(2).bytes, first.bytes);

  admin.remove_model("tiny");
  EXPECT_FALSE(fs::exists(parties.share_file(2)));
  EXPECT_THAT([&] { traffic(1); }, fails_with(ErrorKind::refused, "has no model \"tiny\""));
  EXPECT_THAT([&] { admin.remove_model("tiny"); }, fails_with(ErrorKind::bad_input, "has no model"));
}

TEST(Cluster, SharesSurviveARestartOfAllThree) {
  TestCluster parties;
  parties.share();
  const Cluster client(parties.path("client.toml"));
  expect_right_answer(client);
  const std::array<int, kParties> signals = {SIGTERM, SIGINT, SIGKILL};
  for (int party = 0; party < kParties; ++party) parties.signal(party, signals.at(party));
  EXPECT_EQ(parties.process(0).exit_code(), 0);
  EXPECT_EQ(parties.process(1).exit_code(), 0);
  for (int party = 0; party < kParties; ++party) parties.start(party);
  parties.await_ready();
  expect_right_answer(client);
}

// Written by `tercet model share tests/data/tiny/bert-classifier --name tiny`, and for version 2 with
// `--protocol aby3,bgw`. Never write them again: they stand for what users have stored, with its card, number
// plan and tensor names.
void restart_with_stored_shares(TestCluster& parties, int version) {
  for (int party = 0; party < kParties; ++party) {
    parties.signal(party, SIGTERM);
    const std::string name = concat("version-", version, "-tiny-party", party, ".shares");
    fs::copy_file(source_folder() / "tests/data/stored" / name, parties.share_file(party));
    parties.start(party);
  }
  parties.await_ready();
}

TEST(Cluster, RunsAModelStoredInVersionOne) {
  TestCluster parties;
  restart_with_stored_shares(parties, 1);
  expect_right_answer(Cluster(parties.path("client.toml")));
}

TEST(Cluster, RunsAModelStoredInVersionTwoUnderBothItsSchemes) {
  TestCluster parties;
  restart_with_stored_shares(parties, 2);
  const Cluster client(parties.path("client.toml"));
  const TokenBatch batch = random_batch(1, 3, 0);
  const auto run = [&](Protocol protocol) {
    return client.run(client.open_model("tiny", protocol), Task::classify, batch).outputs;
  };
  const std::vector<float> logits = run(Protocol::bgw);
  EXPECT_THAT(logits,
              testing::Pointwise(testing::FloatNear(0.02),
                                 ClearModel(tiny_model(), ClearEngine::floating).run(Task::classify, batch)));
  EXPECT_EQ(run(Protocol::aby3), logits);
}

TEST(Cluster, ServesMoreClientsAtOnceThanItRuns) {
  const TestCluster parties("max_running = 2");
  parties.share();
  const Cluster shared(parties.path("client.toml"));
  std::array<std::future<void>, 8> clients;
  for (unsigned index = 0; index < clients.size(); ++index) {
    clients.at(index) = std::async(std::launch::async, [&, index] {
      expect_right_answer(Cluster(parties.path("client.toml")), index);
      expect_right_answer(shared, 100 + index);
    });
  }
  for (auto& client : clients) client.get();
}

TEST(Cluster, ReloadsAModelThatGaveWayToAnother) {
  const TestCluster parties("max_loaded_models = 1");
  parties.share();
  Cluster admin(parties.path("admin.toml"));
  admin.share_model("other", draw_model(tiny_model()->card, 1));
  expect_right_answer(admin);
}

TEST(Cluster, AnInterruptedUploadLeavesTheOldModel) {
  TestCluster parties;
  parties.share();
  Cluster admin(parties.path("admin.toml"));
  const std::string sharing = admin.open_model("tiny").sharing;
  const auto sharing_until = [&](const std::function<void()>& interrupt) {
    return [&admin, interrupt] {
      admin.share_model("tiny", *tiny_model(), [&](auto done, auto total) {
        if (done == total) interrupt();
      });
    };
  };
  EXPECT_THAT(sharing_until([] { fail(ErrorKind::bad_input, "given up"); }),
              fails_with(ErrorKind::bad_input, "given up"));
  EXPECT_THAT(sharing_until([&] { parties.signal(1, SIGKILL); }),
              fails_with(ErrorKind::unavailable, parties.name(1)));
  parties.start(1);
  parties.await_ready();
  EXPECT_EQ(admin.open_model("tiny").sharing, sharing);
  EXPECT_EQ(std::distance(fs::directory_iterator(parties.share_file(1).parent_path()), {}), 1);
  expect_right_answer(admin);
}

TEST(Cluster, MixedSharingsAndDamageAreNamedWithTheCure) {
  TestCluster parties;
  parties.share();
  const Cluster client(parties.path("client.toml"));
  const RemoteModel stale = client.open_model("tiny");
  const std::string old_share = read_file(parties.share_file(1));
  parties.share();
  const auto replace_share = [&](const std::string& content) {
    parties.signal(1, SIGTERM);
    parties.folder.write(parties.share_file(1), content);
    parties.start(1);
    parties.await_ready();
  };
  const auto running = [&] { expect_right_answer(client); };
  EXPECT_THAT([&] { return client.run(stale, Task::embed, random_batch(1, 4, 0)); },
              fails_with(ErrorKind::refused, "Open the model again"));

  std::string flipped = read_file(parties.share_file(1));
  flipped[flipped.size() - 100] ^= 1;
  replace_share(flipped);
  EXPECT_THAT(running, fails_with(ErrorKind::internal, parties.share_file(1).string() + " is damaged"));

  replace_share(old_share);
  EXPECT_THAT(client.list_models().at(0).problem, HasSubstr("switched only one"));
  EXPECT_THAT(running, fails_with(ErrorKind::unavailable, "tercet model share"));

  parties.share();
  running();
}

TEST(Cluster, CpuAndGpuPartiesWorkTogether) {
  try {
    open_device(DeviceChoice::cuda);
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  using Devices = std::array<std::string, kParties>;
  for (const Devices& devices : {Devices{"cpu", "cuda", "cuda"}, Devices{"cuda", "cpu", "cpu"}}) {
    const TestCluster parties("", devices);
    parties.share();
    const Cluster client(parties.path("client.toml"));
    const std::array<PartyStatus, kParties> statuses = client.status();
    for (int party = 0; party < kParties; ++party) {
      EXPECT_THAT(statuses.at(party).device, testing::StartsWith(devices.at(party)));
    }
    expect_right_answer(client);
  }
}

}  // namespace
}  // namespace tercet::test
