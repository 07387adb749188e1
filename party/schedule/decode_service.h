#pragma once

#include "party/monitor/metrics.h"
#include "party/schedule/scheduler.h"
#include "party/serve/party_context.h"

namespace tercet {

/// The Decode call of party.proto, which generates and scores.
class DecodeService {
 public:
  DecodeService(const PartyContext& context, schedule::Scheduler& scheduler, Metrics& metrics)
      : context_(context), scheduler_(scheduler), metrics_(metrics) {}

  [[nodiscard]] std::vector<MethodHandler> methods();

 private:
  void decode(rpc::ServerCall& call);

  const PartyContext& context_;
  schedule::Scheduler& scheduler_;
  Metrics& metrics_;
};

}  // namespace tercet
