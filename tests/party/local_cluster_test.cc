#include "client/cluster/local_cluster.h"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <thread>

#include "tests/cluster/test_cluster.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> run_folders(const fs::path& folder) {
  std::vector<fs::path> found;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename().string().starts_with("run-")) found.push_back(entry);
  }
  return found;
}

TEST(LocalCluster, OutlivesTheThreadThatMadeItAndKeepsModels) {
  const TemporaryFolder folder;
  const auto make = [&] { return std::make_unique<LocalCluster>(folder.path(), DeviceChoice::cpu); };
  auto local = std::async(std::launch::async, make).get();
  Cluster(local->config()).share_model("tiny", *tiny_model());
  local.reset();
  EXPECT_THAT(run_folders(folder.path()), testing::IsEmpty());
  local = make();
  expect_right_answer(Cluster(local->config()));
}

TEST(LocalCluster, TwoAtOnceMayShareTheSameName) {
  const TemporaryFolder folder;
  const auto command = [&] {
    const LocalCluster local(folder.path(), DeviceChoice::cpu);
    Cluster cluster(local.config());
    for (int round = 0; round < 3; ++round) {
      cluster.share_model("tiny", *tiny_model());
      expect_right_answer(cluster);
    }
  };
  auto other = std::async(std::launch::async, command);
  command();
  other.get();
  const LocalCluster later(folder.path(), DeviceChoice::cpu);
  expect_right_answer(Cluster(later.config()));
}

TEST(LocalCluster, SaysWhyAPartyCouldNotStart) {
  const TemporaryFolder folder;
  folder.write("party1/data", "a file where a folder should be");
  EXPECT_THAT([&] { const LocalCluster local(folder.path(), DeviceChoice::cpu); },
              fails_with(ErrorKind::bad_input, "party 1 could not start: cannot make the folder"));
}

TEST(LocalCluster, PartiesEndWhenTheirParentIsKilled) {
  // The child runs this test anew, so it learns the folder from the environment.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  constexpr const char* kVariable = "TERCET_TEST_FOLDER";
  std::optional<TemporaryFolder> folder;
  if (std::getenv(kVariable) == nullptr) setenv(kVariable, folder.emplace().path().c_str(), 1);
  const fs::path path = std::getenv(kVariable);
  const auto start_and_die = [&] {
    const LocalCluster local(path, DeviceChoice::cpu);
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(start_and_die(), testing::KilledBySignal(SIGKILL), "");
  unsetenv(kVariable);

  const fs::path abandoned = run_folders(path).at(0);
  const Cluster cluster(abandoned / "admin.toml");
  const auto any_answers = [&] {
    return std::ranges::any_of(cluster.status(),
                               [](const PartyStatus& each) { return !each.version.empty(); });
  };
  for (int attempt = 0; attempt < 100 && any_answers(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  EXPECT_FALSE(any_answers());
  const LocalCluster next(path, DeviceChoice::cpu);
  EXPECT_FALSE(fs::exists(abandoned));
}

}  // namespace
}  // namespace tercet::test
