#pragma once

// What a request costs with no privacy.

#include <string>

#include "client/reporter.h"
#include "tools/bench/measure.h"
#include "tools/command/json.h"

namespace tercet {

struct Baseline : Measurement {
  std::string device;
};

/// Times the float engine on `workload`, from the ids on the host to the result there, with the weights in
/// place. Its results are checked as the parties' are.
Baseline measure_baseline(const std::shared_ptr<const Model>& model, const Workload& workload,
                          DeviceChoice device, const Reporter& reporter);

/// These give `secure` as a multiple of the baseline.
Json baseline_json(const Baseline& baseline, const Measurement& secure);
std::string describe_baseline(const Baseline& baseline, const Measurement& secure);

}  // namespace tercet
