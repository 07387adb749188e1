#include "client/cluster/upkeep.h"

#include <set>

#include "api/methods.h"
#include "api/upkeep.pb.h"
#include "api/wire.h"
#include "client/cluster/calls.h"

namespace tercet {
namespace {

using Request = v1::UpkeepRequest;
using Replies = std::array<v1::UpkeepReply, kParties>;

class Upkeep {
 public:
  Upkeep(const std::filesystem::path& config, std::optional<int> lost, const UpkeepListener& listener)
      : dialer_(load_client_config(config)), lost_(lost), listener_(listener) {}

  void run() {
    const Replies listed = ask(Request::BEGIN);
    if (lost_) report({.kind = Upkept::Kind::ledger}, listed);
    std::set<std::string> models;
    std::set<std::string> collections;
    for (const v1::UpkeepReply& reply : listed) {
      models.insert(reply.models().begin(), reply.models().end());
      collections.insert(reply.collections().begin(), reply.collections().end());
    }
    for (const std::string& name : models) attempt(Request::MODEL, {Upkept::Kind::model, name});
    for (const std::string& name : collections)
      attempt(Request::COLLECTION, {Upkept::Kind::collection, name});
    if (gravest_) {
      fail(*gravest_, failures_, " of ", models.size() + collections.size(),
           " models and collections failed: ", gravest_->what());
    }
    if (lost_) ask(Request::FINISH);
  }

 private:
  Replies ask(Request::Step step, const std::string& name = {}) {
    Request request;
    request.set_session(random_id());
    request.set_step(step);
    request.set_name(name);
    request.set_party(lost_.value_or(0));
    // As under aby3, there is one attempt, and a cheater cannot hide by being the first to fail.
    return dialer_.with_connections(Protocol::aby3, [&](const Connections& connections) {
      return ask_all<v1::UpkeepReply>(connections, lost_ ? kRecoverMethod : kRefreshMethod,
                                      std::array{request, request, request}, Protocol::aby3);
    });
  }

  void attempt(Request::Step step, Upkept item) {
    Replies replies;
    try {
      replies = ask(step, item.name);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::unavailable && !gravest_) throw;
      if (!gravest_ || error.kind() == ErrorKind::cheating) gravest_ = error;
      ++failures_;
      item.failure = error;
    }
    report(std::move(item), replies);
  }

  void report(Upkept item, const Replies& replies) const {
    const v1::UpkeepReply& counts = replies.at(lost_.value_or(0));
    item.copied = counts.copied();
    item.refreshed = counts.refreshed();
    for (const v1::UpkeepReply& reply : replies) {
      for (const std::string& notice : reply.notices()) {
        if (std::ranges::count(item.notices, notice) == 0) item.notices.push_back(notice);
      }
    }
    if (listener_) listener_(item);
  }

  Dialer dialer_;
  const std::optional<int> lost_;
  const UpkeepListener& listener_;
  std::optional<Error> gravest_;
  int failures_ = 0;
};

}  // namespace

void recover_party(const std::filesystem::path& config, int party, const UpkeepListener& listener) {
  Upkeep(config, party, listener).run();
}

void refresh_shares(const std::filesystem::path& config, const UpkeepListener& listener) {
  Upkeep(config, std::nullopt, listener).run();
}

}  // namespace tercet
