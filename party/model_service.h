#pragma once

#include "party/host.h"
#include "party/monitor/metrics.h"
#include "party/pool.h"
#include "party/schedule/scheduler.h"

namespace tercet {

/// The calls of party.proto that keep models and run them.
class ModelService {
 public:
  ModelService(const Host& host, Pool& pool, schedule::Scheduler& scheduler, Metrics& metrics)
      : host_(host), pool_(pool), scheduler_(scheduler), metrics_(metrics) {}

  [[nodiscard]] std::vector<rpc::Method> methods();

 private:
  void describe(rpc::ServerCall& call);
  void share(rpc::ServerCall& call);
  void remove(rpc::ServerCall& call);
  void run(rpc::ServerCall& call);
  v1::RunReply compute(const v1::RunRequest& request, Meeting& meeting);
  void decode(rpc::ServerCall& call);

  const Host& host_;
  Pool& pool_;
  schedule::Scheduler& scheduler_;
  Metrics& metrics_;
};

}  // namespace tercet
