#include "party/serve/sessions.h"

#include "net/rpc/mesh_channel.h"
#include "party/monitor/counted_channel.h"

namespace tercet {

OpenSession Sessions::opener(std::optional<std::chrono::seconds> patience) const {
  return [this, patience](const std::string& id, std::function<bool()> cancelled) {
    auto session = std::make_unique<rpc::MeshChannel>(mesh_, id, std::move(cancelled));
    monitor_.session_opened(id);
    try {
      if (patience) session->await_others(*patience);
    } catch (const std::exception& error) {
      throw session->abort(error);
    }
    std::unique_ptr<SessionChannel> counted =
        std::make_unique<CountedChannel>(std::move(session), monitor_.metrics());
    return interposers_.session ? interposers_.session(std::move(counted)) : std::move(counted);
  };
}

}  // namespace tercet
