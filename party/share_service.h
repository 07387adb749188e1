#pragma once

#include "party/access/disk_share.h"
#include "party/access/ownership.h"

namespace tercet {

/// The calls of party.proto that change which models a party holds.
class ShareService {
 public:
  ShareService(const PartyContext& context, collection::Store& collections);

  [[nodiscard]] std::vector<MethodHandler> methods();

 private:
  class Upload;

  void share(rpc::ServerCall& call);
  void remove(rpc::ServerCall& call);

  /// Throws `refused` if a collection was made with this model.
  void require_unused(const ShareFile* model, const char* fate) const;

  const PartyContext& context_;
  collection::Store& collections_;
  UploadsUnderWay uploads_;
};

}  // namespace tercet
