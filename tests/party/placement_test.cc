#include "party/store/placement.h"

#include <gmock/gmock.h>

#include "core/cpu_device.h"
#include "core/machine.h"
#include "core/memory_gauge.h"
#include "party/store/model_loader.h"
#include "party/store/store.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/cluster/test_cluster.h"
#include "tests/party/tiny_decoder.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

constexpr std::uint64_t kMebibyte = 1 << 20;

TEST(Placement, TakesTheRoomiestDeviceAndUnloadsOnlyWhatItMust) {
  const std::array devices = {make_cpu_device(), make_cpu_device()};
  Placement placement({{devices[0].get(), devices[1].get()}, 8 * kMebibyte});
  std::vector<Buffer> idle = {devices[0]->allocate(4 * kMebibyte / 8),
                              devices[0]->allocate(2 * kMebibyte / 8)};
  const auto room_for = [&](std::uint64_t mebibytes) {
    return std::make_unique<Placement::Room>(placement, "big", mebibytes * kMebibyte, [&] {
      if (idle.empty()) return false;
      idle.pop_back();
      return true;
    });
  };

  auto loading = room_for(7);
  EXPECT_EQ(&loading->device(), devices[1].get());
  EXPECT_EQ(&room_for(2)->device(), devices[0].get());
  EXPECT_THAT([&] { room_for(9); }, fails_with(ErrorKind::refused, "model \"big\" needs 9 MiB of memory"));
  EXPECT_EQ(idle.size(), 2);
  EXPECT_EQ(&room_for(3)->device(), devices[0].get());
  EXPECT_EQ(idle.size(), 1);

  const Buffer in_use = idle.back();
  EXPECT_THAT(
      [&] { room_for(5); },
      fails_with(ErrorKind::refused, "has 4 MiB free of 8. Use a smaller model, or raise memory_mib"));
  loading.reset();
  EXPECT_EQ(&room_for(8)->device(), devices[1].get());
}

TEST(HostMemory, IsTheLeastOfTheMachinesAndItsControlGroups) {
  const TemporaryFolder root;
  const auto write = [&](const std::filesystem::path& file, const std::string& text) {
    std::filesystem::create_directories(root.path() / file.parent_path());
    root.write(file, text);
  };
  const auto read = [&] { return std::pair(host_memory(root.path()).free, host_memory(root.path()).total); };
  write("proc/meminfo", "MemTotal:  100 kB\nMemFree: 1 kB\nMemAvailable:   60 kB\n");
  write("proc/self/cgroup", "4:memory:/old\n0::/slice/unit\n");
  write("sys/fs/cgroup/slice/unit/memory.max", "max\n");
  EXPECT_THAT(read(), testing::Pair(60 << 10, 100 << 10));

  write("sys/fs/cgroup/slice/memory.max", "9000\n");
  write("sys/fs/cgroup/slice/memory.current", "8000\n");
  write("sys/fs/cgroup/slice/memory.stat", "anon 5000\ninactive_file 2000\nactive_file 1000\n");
  EXPECT_THAT(read(), testing::Pair(4000, 9000));

  write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "5000\n");
  write("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "5001\n");
  EXPECT_THAT(read(), testing::Pair(0, 5000));
}

TEST(ModelMemory, ALoadTakesNoMoreThanIsSetAsideAndOneThatCannotFitIsRefused) {
  const std::vector protocols(kProtocols.begin(), kProtocols.end());
  InterposedCluster parties(
      [](PartyConfig& config) { config.limits.memory_mib = config.party == 1 ? 4 : 0; });
  Cluster admin(parties.path("admin.toml"));
  admin.share_model("tiny", *tiny_model(), {}, protocols);
  const auto file = Store(parties.path("party0/data"), 0).find("tiny");
  for (const Protocol protocol : protocols) {
    const std::unique_ptr<Device> device = make_cpu_device();
    std::uint64_t peak = 0;
    const PartSource parts = file->parts();
    const PartSource watched = [&](v1::ModelPart& part) {
      peak = gauge_of(*device)->read().peak;
      parts(part);
    };
    static_cast<void>(ModelLoader(0, *device, LinkKind::lan).load(file->header(), watched, protocol, {}));
    EXPECT_LE(peak, memory_to_load(tiny_model()->card, protocol)) << protocol_name(protocol);
    EXPECT_GT(peak, memory_to_load(tiny_model()->card, protocol) * 2 / 3) << protocol_name(protocol);
  }

  ModelCard large = tiny_model()->card;
  large.config.vocabulary = 10000;
  const std::string need =
      concat("party 1: model \"large\" needs ", (memory_to_load(large, Protocol::masked) >> 20) + 1, " MiB");
  EXPECT_THAT([&] { admin.share_model("large", draw_model(large, 1)); },
              fails_with(ErrorKind::refused, need));
  EXPECT_EQ(admin.list_models().size(), 1);
  expect_right_answer(admin);
}

}  // namespace
}  // namespace tercet::test
