#include <gmock/gmock.h>

#include "core/cpu_device.h"
#include "core/memory_gauge.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/cluster/test_cluster.h"
#include "tests/party/scrape.h"
#include "tests/party/tiny_decoder.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

/// Parties with two devices each: CPUs, or the first and the last GPU, which may be the same.
class SeveralDevices : public testing::TestWithParam<DeviceChoice> {
 protected:
  static Devices open_two() {
    if (GetParam() == DeviceChoice::cpu) {
      Devices devices;
      for (int count = 0; count < 2; ++count) devices.push_back(make_cpu_device());
      return devices;
    }
    try {
      return open_devices(DeviceChoice::cuda, std::array{0, 1});
    } catch (const Error&) {
      return open_devices(DeviceChoice::cuda, std::array{0, 0});
    }
  }

  void SetUp() override {
    try {
      open_two();
    } catch (const Error& error) {
      ASSERT_EQ(std::getenv("TERCET_REQUIRE_GPU"), nullptr) << error.what();
      GTEST_SKIP() << error.what();
    }
    const auto configure = [this](PartyConfig& config) {
      config.limits.memory_mib = 256;  // So that each has free memory of its own, on whatever hardware.
      config.limits.prepared_mib = 8;
      if (config.party == 0) monitor = add_monitor(config);
    };
    parties.emplace(configure, [this](int party) {
      Devices devices = open_two();
      if (party == 0) gauges = {gauge_of(*devices[0]), gauge_of(*devices[1])};
      return devices;
    });
  }

  /// Whether `work` takes memory on each device of party 0.
  std::array<bool, 2> uses(const std::function<void()>& work) {
    std::array<std::uint64_t, 2> before{};
    for (int index = 0; index < 2; ++index) {
      gauges.at(index)->restart_peak();
      before.at(index) = gauges.at(index)->read().peak;
    }
    work();
    return {gauges[0]->read().peak > before[0], gauges[1]->read().peak > before[1]};
  }

  std::optional<InterposedCluster> parties;
  std::array<MemoryGauge*, 2> gauges{};
  rpc::Address monitor;
};

TEST_P(SeveralDevices, EachModelGoesToTheEmptierAndIsServedThere) {
  constexpr std::array kFirst = {true, false};
  constexpr std::array kSecond = {false, true};
  Cluster admin(parties->path("admin.toml"));
  EXPECT_EQ(uses([&] { admin.share_model("decoder", *tiny_decoder()); }), kFirst);
  EXPECT_EQ(uses([&] { admin.share_model("tiny", *tiny_model()); }), kSecond);

  const auto generate = [&] {
    const Prompt prompt = random_prompt(5, 3);
    Tokens tokens;
    admin.generate(admin.open_model("decoder"), prompt, [&](std::int32_t id) {
      tokens.push_back(id);
      return true;
    });
    expect_greedy(prompt, tokens);
  };
  const auto collect = [&] {
    const RemoteCollection notes =
        admin.create_collection({"notes", "tiny", {4, 1e-5}, {4, true, true, true, 0}});
    admin.add_records(notes, random_batch(1, 4, 0), {{"keyed:a.", ""}});
    admin.release(notes,
                  {.statistic = privacy::Statistic::attention,
                   .promise = {1, 1e-5},
                   .clipping = {{1}},
                   .query_ids = {5}},
                  "");
  };
  const auto classify = [&] {
    expect_right_answer(admin);
    wait_until([&] { return admin.status()[0].pool.ready == 2; });
    expect_right_answer(admin);
  };
  EXPECT_EQ(uses(generate), kFirst);
  EXPECT_EQ(uses(collect), kSecond);
  EXPECT_EQ(uses(classify), kSecond);

  if (GetParam() == DeviceChoice::cpu) return;
  const double used = metric(monitor, "tercet_gpu_memory_used_bytes{gpu=\"0\"}");
  EXPECT_GT(used, 0);
  EXPECT_LT(used, metric(monitor, "tercet_gpu_memory_total_bytes{gpu=\"0\"}"));
  EXPECT_THAT(metric(monitor, "tercet_gpu_utilization_ratio{gpu=\"0\"}"),
              testing::AllOf(testing::Ge(0), testing::Le(1)));
}

INSTANTIATE_TEST_SUITE_P(On, SeveralDevices, testing::Values(DeviceChoice::cpu, DeviceChoice::cuda),
                         [](const auto& info) { return info.param == DeviceChoice::cpu ? "Cpus" : "Gpus"; });

}  // namespace
}  // namespace tercet::test
