#pragma once

// What noising a layer's state adds to a request.

#include "core/device.h"
#include "tools/bench/measure.h"

namespace tercet {

struct CutOptions {
  int layer = 0;
  int repeat = 1;
  DeviceChoice device = DeviceChoice::automatic;  ///< For the parts.
};

struct CutReport {
  Timing request;
  double extra =
      0;  ///< The median, over pairs of requests, of how much longer the noised one took, as a part of 1.

  /// The parts, each timed alone by three threads of this process. The noise's includes the opening that
  /// draws it.
  double clipping_seconds = 0;
  double noise_seconds = 0;
  double norm_seconds = 0;
};

/// Sends plain and noised requests in turn, at epsilon 1 and delta 1e-5, so that a drift touches both alike.
CutReport measure_cut(const Cluster& cluster, const RemoteModel& model, const Workload& workload,
                      const CutOptions& options, Measurement& plain);

}  // namespace tercet
