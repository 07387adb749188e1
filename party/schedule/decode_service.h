#pragma once

#include "party/host.h"
#include "party/monitor/metrics.h"
#include "party/schedule/scheduler.h"

namespace tercet {

/// The Decode call of party.proto, which generates and scores.
class DecodeService {
 public:
  DecodeService(const Host& host, schedule::Scheduler& scheduler, Metrics& metrics)
      : host_(host), scheduler_(scheduler), metrics_(metrics) {}

  [[nodiscard]] std::vector<MethodHandler> methods();

 private:
  void decode(rpc::ServerCall& call);

  const Host& host_;
  schedule::Scheduler& scheduler_;
  Metrics& metrics_;
};

}  // namespace tercet
