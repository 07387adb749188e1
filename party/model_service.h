#pragma once

#include "party/host.h"
#include "party/pool.h"

namespace tercet {

/// The calls of party.proto that describe models and run encoders.
class ModelService {
 public:
  ModelService(const Host& host, Pool& pool) : host_(host), pool_(pool) {}

  [[nodiscard]] std::vector<MethodHandler> methods();

 private:
  void describe(rpc::ServerCall& call);
  void run(rpc::ServerCall& call);
  v1::RunReply compute(const v1::RunRequest& request, Meeting& meeting);

  const Host& host_;
  Pool& pool_;
};

}  // namespace tercet
