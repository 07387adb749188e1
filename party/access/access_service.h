#pragma once

#include "party/access/ownership.h"

namespace tercet {

/// The calls of access.proto.
class AccessService {
 public:
  AccessService(const PartyContext& context, collection::Store& collections)
      : context_(context), collections_(collections) {}

  [[nodiscard]] std::vector<MethodHandler> methods();

 private:
  void change(rpc::ServerCall& call);
  void get(rpc::ServerCall& call);

  /// Throws bad_input if this party has no such thing.
  [[nodiscard]] Thing find(const v1::AccessRequest& request) const;

  const PartyContext& context_;
  collection::Store& collections_;
};

}  // namespace tercet
