#pragma once

#include "tools/bench/measure.h"

namespace tercet {

/// The `prepared_mib` of parties that a benchmark starts. Two of them fill theirs, on this one machine.
int local_pool_mib();

/// Waits until the parties have prepared all that they mean to. Throws `refused` if they cannot.
void await_pool(const Cluster& cluster);

/// measure(), with preprocessing ready for each timed request and none under way. Throws `refused` if the
/// cluster has no pool, cannot prepare for the request, or serves a timed one unprepared.
Measurement measure_prepared(const Cluster& cluster, const Workload& workload, int repeat,
                             const std::function<BatchResult()>& request);

/// measure(). Throws `refused` if the cluster serves a timed request from a pool, as its time would mislead.
Measurement measure_unprepared(const Workload& workload, int repeat,
                               const std::function<BatchResult()>& request);

}  // namespace tercet
