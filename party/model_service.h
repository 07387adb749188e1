#pragma once

#include "party/preprocessing_pool.h"
#include "party/serve/party_context.h"

namespace tercet {

/// The calls of party.proto that describe models and run encoders.
class ModelService {
 public:
  ModelService(const PartyContext& context, PreprocessingPool& pool, LinkKind link)
      : context_(context), pool_(pool), link_(link) {}

  [[nodiscard]] std::vector<MethodHandler> methods();

 private:
  void describe(rpc::ServerCall& call);
  void run(rpc::ServerCall& call);
  v1::RunReply compute(const v1::RunRequest& request, JointCall& joint);

  const PartyContext& context_;
  PreprocessingPool& pool_;
  const LinkKind link_;
};

}  // namespace tercet
