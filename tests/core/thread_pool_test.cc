#include "core/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <set>
#include <thread>

#include "core/error.h"
#include "core/machine.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

TEST(ThreadPool, CoversEachIndexOnceForMoreCallersThanItHasThreads) {
  constexpr int kCallers = 5;
  constexpr int kCalls = 200;
  for (const std::size_t size : {1, 2, 3, 9}) {
    ThreadPool threads(size);
    std::atomic<int> right = 0;
    const auto call = [&] {
      for (int i = 0; i < kCalls; ++i) {
        std::vector<int> visits(1 + 5 * i);
        threads.for_each(visits.size(), 13, [&](std::size_t begin, std::size_t end) {
          for (std::size_t at = begin; at < end; ++at) visits[at] += begin % 13 == 0 && end - begin <= 13;
        });
        right += std::ranges::count(visits, 1) == std::ssize(visits);
      }
    };
    std::vector<std::jthread> callers(kCallers);
    for (std::jthread& caller : callers) caller = std::jthread(call);
    callers.clear();
    EXPECT_EQ(right, kCallers * kCalls) << size << " threads";
  }
}

TEST(ThreadPool, WakesAThreadForEachPiece) {
  for (const std::size_t size : {2, 9}) {
    ThreadPool threads(size);
    for (int call = 0; call < 20; ++call) {
      std::this_thread::sleep_for(std::chrono::microseconds(50 * call));  // Some are then asleep.
      std::latch all_began(size);
      std::vector<std::thread::id> ids(size);
      threads.for_each(size, 1, [&](std::size_t piece, std::size_t /*end*/) {
        all_began.arrive_and_wait();
        ids[piece] = std::this_thread::get_id();
      });
      EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), size);
    }
  }
}

TEST(ThreadPool, LetsAPieceCallItAndPassesFailuresOn) {
  ThreadPool threads(3);
  std::atomic<std::size_t> covered = 0;
  threads.for_each(19, 1, [&](std::size_t /*begin*/, std::size_t /*end*/) {
    threads.for_each(111, 7, [&](std::size_t begin, std::size_t end) { covered += end - begin; });
  });
  EXPECT_EQ(covered, 19 * 111);
  const auto fail_once = [](std::size_t begin, std::size_t /*end*/) { ensure(begin != 50, "piece 50"); };
  EXPECT_THAT([&] { threads.for_each(100, 1, fail_once); }, fails_with(ErrorKind::internal, "piece 50"));
}

TEST(UsableCores, AreThoseAllowedOrTheLeastQuotaOfAControlGroup) {
  cpu_set_t set;
  ASSERT_EQ(sched_getaffinity(0, sizeof set, &set), 0);
  const std::size_t allowed = CPU_COUNT(&set);
  const TemporaryFolder root;
  const auto cores_with = [&](const std::filesystem::path& file, const std::string& text) {
    std::filesystem::create_directories(root.path() / file.parent_path());
    root.write(file, text);
    return usable_cores(root.path());
  };
  EXPECT_EQ(cores_with("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/old\n0::/slice/unit\n"), allowed);
  EXPECT_EQ(cores_with("sys/fs/cgroup/slice/unit/cpu.max", "max 100000\n"), allowed);
  EXPECT_EQ(cores_with("sys/fs/cgroup/slice/cpu.max", "50000 100000\n"), 1);
  EXPECT_EQ(cores_with("sys/fs/cgroup/slice/cpu.max", "150000 100000\n"), std::min<std::size_t>(allowed, 2));
  EXPECT_EQ(cores_with("sys/fs/cgroup/slice/cpu.max", "900000000 100000\n"), allowed);
  EXPECT_EQ(cores_with("sys/fs/cgroup/cpu/old/cpu.cfs_period_us", "100000\n"), allowed);
  EXPECT_EQ(cores_with("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "-1\n"), allowed);
  EXPECT_EQ(cores_with("sys/fs/cgroup/cpu/old/cpu.cfs_quota_us", "100000\n"), 1);
}

}  // namespace
}  // namespace tercet::test
