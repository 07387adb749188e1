#pragma once

#include "party/serve/party_context.h"

namespace tercet {

/// The calls of privacy.proto for noised requests, and for models' policies.
class NoisedService {
 public:
  explicit NoisedService(const PartyContext& context) : context_(context), policies_(context.policies) {}

  [[nodiscard]] std::vector<MethodHandler> methods();

 private:
  void run(rpc::ServerCall& call);
  void set_policy(rpc::ServerCall& call);
  void set_weakest_protocol(rpc::ServerCall& call);
  void get_policy(rpc::ServerCall& call);

  const PartyContext& context_;
  Policies& policies_;
};

}  // namespace tercet
