#pragma once

#include "party/host.h"

namespace tercet {

/// The calls of privacy.proto for noised requests, and for models' policies.
class NoisedService {
 public:
  explicit NoisedService(const Host& host) : host_(host), policies_(host.policies) {}

  [[nodiscard]] std::vector<MethodHandler> methods();

 private:
  void run(rpc::ServerCall& call);
  void set_policy(rpc::ServerCall& call);
  void set_weakest_protocol(rpc::ServerCall& call);
  void get_policy(rpc::ServerCall& call);

  const Host& host_;
  Policies& policies_;
};

}  // namespace tercet
