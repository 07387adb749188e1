#pragma once

#include "party/collection/store.h"
#include "party/serve/party_context.h"
#include "privacy/ledger/named_locks.h"

namespace tercet::v1 {
class UpkeepRequest;
}

namespace tercet::upkeep {

struct Recovery;
struct Step;

/// The calls of upkeep.proto. docs/security.md has the protocols and their arguments.
class Service {
 public:
  /// From now on the catalogue settles interrupted changes through this object.
  Service(const PartyContext& context, collection::Store& store, std::filesystem::path data_folder);

  [[nodiscard]] std::vector<MethodHandler> methods();
  [[nodiscard]] MethodHandler peer_method();

 private:
  using Body = std::function<void(const v1::UpkeepRequest&, const Step&)>;

  void serve(rpc::ServerCall& call, const char* verb, const Body& body);
  void recover(const rpc::ServerCall& call, const v1::UpkeepRequest& request, const Step& step);
  void refresh(const rpc::ServerCall& call, const v1::UpkeepRequest& request, const Step& step);
  void check_consent(const rpc::ServerCall& call, int lost) const;

  /// Asks the peers to settle a model with this party. A failure is logged, and leaves things as they were.
  void convene(const std::string& model);
  void settle(int convener, const std::string& session, const std::string& model,
              const std::function<bool()>& cancelled);

  const PartyContext& context_;
  collection::Store& store_;
  const std::filesystem::path data_folder_;
  privacy::NamedLocks steps_;  ///< They run one at a time.
};

}  // namespace tercet::upkeep
