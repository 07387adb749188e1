#include "tools/bench/model/prepared.h"

#include <unistd.h>

#include <thread>

#include "core/error.h"

namespace tercet {
namespace {

using namespace std::chrono_literals;

constexpr auto kFillPatience = 30min;

/// Party 0's, which speaks for all three.
PoolStatus pool_status(const Cluster& cluster) {
  const std::array<PartyStatus, kParties> statuses = cluster.status();
  for (int party = 0; party < kParties; ++party) {
    const PartyStatus& status = statuses.at(party);
    if (!status.ready) fail(ErrorKind::unavailable, status.problem);
    if (status.pool.bytes != 0) continue;
    fail(ErrorKind::refused, "party ", party, " at ", status.address,
         " shows no pool, which --prepared needs. Set prepared_mib under [limits] in each party.toml, and "
         "use an admin's file.");
  }
  return statuses[0].pool;
}

}  // namespace

void await_pool(const Cluster& cluster) {
  const auto deadline = std::chrono::steady_clock::now() + kFillPatience;
  PoolStatus pool = pool_status(cluster);
  for (; pool.filling; pool = pool_status(cluster)) {
    if (std::chrono::steady_clock::now() > deadline) {
      fail(ErrorKind::refused, "the parties' pools did not fill. They do so only while no request runs.");
    }
    std::this_thread::sleep_for(200ms);
  }
  if (pool.ready == 0 && !pool.problem.empty()) {
    fail(ErrorKind::refused, "the parties could not prepare: ", pool.problem);
  }
}

int local_pool_mib() {
  return static_cast<int>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4 >> 20);
}

Measurement measure_prepared(const Cluster& cluster, const Workload& workload, int repeat,
                             const std::function<BatchResult()>& request) {
  pool_status(cluster);
  int sent = 0;
  const auto prepared_request = [&] {
    BatchResult result = request();
    // The warm-up shows the parties what to prepare for.
    if (sent++ > 0 && !result.prepared) {
      fail(ErrorKind::refused,
           "a timed request was not served from the pool. Other clients may be using it, ",
           "or prepared_mib may be too small; party 0's log says if it is.");
    }
    return result;
  };
  return measure(workload, repeat, prepared_request, [&](std::optional<double> /*seconds*/) {
    if (sent <= repeat) await_pool(cluster);
  });
}

Measurement measure_unprepared(const Workload& workload, int repeat,
                               const std::function<BatchResult()>& request) {
  int sent = 0;
  return measure(workload, repeat, [&] {
    BatchResult result = request();
    if (sent++ > 0 && result.prepared) {
      fail(ErrorKind::refused, "the cluster had prepared for a timed request. Add --prepared, or take ",
           "prepared_mib out of party 0's party.toml.");
    }
    return result;
  });
}

}  // namespace tercet
