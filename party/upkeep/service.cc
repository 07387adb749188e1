#include "party/upkeep/service.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "api/methods.h"
#include "api/privacy_wire.h"
#include "api/trust/consent.h"
#include "net/rpc/mesh.h"
#include "party/access/ownership.h"
#include "party/serve/bounded_request.h"
#include "party/upkeep/accounts.h"
#include "party/upkeep/collections.h"
#include "party/upkeep/models.h"
#include "privacy/ledger/damage.h"

namespace tercet::upkeep {
namespace {

using Request = v1::UpkeepRequest;

/// Upkeep trusts no peer, whatever protocol the data is used under.
constexpr Protocol kWary = Protocol::aby3;

/// A model cannot be changed while it is being settled, so a peer that holds that up is not waited for.
constexpr std::chrono::seconds kSettleTime(20);

void check_request(const Request& request) {
  if (!Request::Step_IsValid(request.step()))
    fail(ErrorKind::refused, "it does not know that step of upkeep");
  if (request.party() >= kParties) fail(ErrorKind::bad_input, "the party to recover must be 0, 1 or 2");
  if (request.step() == Request::MODEL) check_model_name(request.name());
  if (request.step() == Request::COLLECTION) check_name(request.name(), "collection");
}

/// Whether the survivors hold the same collections, and the same records wherever no change is unsettled.
bool survivors_agree(const Recovery& recovery, collection::Store& store) {
  v1::CollectionsReply own;
  for (const collection::Settings& each :
       recovery.is_lost() ? std::vector<collection::Settings>() : store.find("")) {
    v1::CollectionEntry& entry = *own.add_collections();
    entry.set_id(each.id);
    entry.set_revision(store.revision(each));
  }
  const std::array<std::string, kParties> said = recovery.broadcast(own.SerializeAsString());
  const auto list = [&](std::size_t side) {
    return parse_said<v1::CollectionsReply>(recovery.source(side), said.at(recovery.source(side)));
  };
  return std::ranges::equal(
      list(0).collections(), list(1).collections(), [](const auto& one, const auto& other) {
        return one.id() == other.id() &&
               (one.revision() == other.revision() || one.revision().empty() || other.revision().empty());
      });
}

/// A damaged file may hold the second share of records that a stale survivor lacks.
void replace_damaged_store(const Recovery& recovery, collection::Store& store) {
  const bool agree = survivors_agree(recovery, store);
  if (!recovery.is_lost()) return;
  if (agree) return store.replace_if_damaged();
  if (store.damage().empty()) return;
  fail(ErrorKind::refused, recovery.survivors(),
       " hold different collections or records, so they cannot replace ", store.file().string(),
       ", and nothing was changed. Restore the stale one's latest data, or repair this "
       "file. To give up what only one of them holds, stop this party, rename the file to ",
       privacy::damaged_file(store.file()).filename().string(), " and recover again.");
}

}  // namespace

Service::Service(const PartyContext& context, collection::Store& store, std::filesystem::path data_folder)
    : context_(context), store_(store), data_folder_(std::move(data_folder)) {
  context_.catalogue.set_convene(std::bind_front(&Service::convene, this));
}

std::vector<MethodHandler> Service::methods() {
  return {{&kRecoverMethod,
           [this](rpc::ServerCall& call) {
             serve(call, "recover", std::bind_front(&Service::recover, this, std::cref(call)));
           }},
          {&kRefreshMethod, [this](rpc::ServerCall& call) {
             serve(call, "refresh", std::bind_front(&Service::refresh, this, std::cref(call)));
           }}};
}

void Service::serve(rpc::ServerCall& call, const char* verb, const Body& body) {
  const auto request = read_request<Request>(call);
  const CallTimer timer;
  v1::UpkeepReply reply;
  const auto take_part = [&](JointCall& joint) {
    check_request(request);
    joint.confirm(concat("upkeep 1 ", verb, ' ', request.step(), ' ', request.party(), ' ', request.name()));
    const privacy::JointLock locked(steps_, joint.peers(), "upkeep", [&] { joint.check(); });
    body(request, {joint, reply, std::bind_front(context_.log, LogLevel::warning)});
  };
  context_.serve_jointly(call, std::string(protocol_name(kWary)), request.session(), take_part,
                         Admission::Queue::upkeep);
  call.write(rpc::encode(reply));
  if (request.name().empty()) return;
  context_.log_deed(call, "had the parties ", verb,
                    request.step() == Request::MODEL ? " model " : " collection ", request.name(), ": ",
                    reply.copied(), " copied and ", reply.refreshed(), " refreshed", timer.text());
}

/// The admin of a trial cluster speaks for all three operators, since one authority vouches for it and for
/// every seat. Whoever holds that authority's key can take any seat anyway.
void Service::check_consent(const rpc::ServerCall& call, int lost) const {
  bool is_trial_admin = call.caller().roles.contains(kAdminRole);
  for (int party = 0; party < kParties; ++party)
    is_trial_admin =
        is_trial_admin && rpc::is_trusted(call.caller().certificate, context_.mesh.endpoint(party).trust);
  if (!is_trial_admin) require_consent(data_folder_, context_.mesh.endpoint(lost));
}

void Service::recover(const rpc::ServerCall& call, const Request& request, const Step& step) {
  Recovery recovery = {step, static_cast<int>(request.party())};
  recovery.recovering = true;
  check_consent(call, recovery.lost);
  // No damaged file is set aside unless both survivors can read theirs.
  if (!recovery.is_lost() && !store_.damage().empty()) fail(ErrorKind::refused, store_.damage());
  step.joint.confirm("consented");
  bool exists = true;
  if (request.step() == Request::BEGIN) {
    replace_damaged_store(recovery, store_);
    recover_policies(recovery, context_.policies);
    recover_access(recovery, context_.access);
    recover_ledger(recovery, context_.ledger);
  } else if (request.step() == Request::MODEL) {
    exists = recover_model(recovery, context_.catalogue, request.name());
  } else if (request.step() == Request::COLLECTION) {
    exists = recover_collection(recovery, store_, request.name());
  } else {
    if (recovery.is_lost()) store_.erase_strays();
    withdraw_consent(data_folder_);
    context_.log_deed(call, "finished the recovery of party ", recovery.lost);
  }
  if (exists) refresh(call, request, recovery);
}

/// A refresh makes backups useless, so without the operators' consent to a recovery it is for the creator.
void Service::refresh(const rpc::ServerCall& call, const Request& request, const Step& step) {
  const auto covers = [&](const Thing& thing) {
    return step.recovering || context_.access.manages(call, thing);
  };
  const auto require = [&](const std::optional<Thing>& thing) {
    if (thing && !covers(*thing)) context_.access.require_manager(call, *thing, "refresh");
  };
  if (request.step() == Request::BEGIN) {
    for (const std::string& name : context_.catalogue.names()) {
      if (covers(Thing::model(name))) step.reply.add_models(name);
    }
    for (const collection::Settings& each : store_.find("")) {
      if (covers(thing_of(each))) step.reply.add_collections(each.name);
    }
  } else if (request.step() == Request::MODEL) {
    require(Thing::model(request.name()));
    refresh_model(step, context_.catalogue, request.name());
  } else if (request.step() == Request::COLLECTION) {
    require(find_collection(store_, request.name()));
    refresh_collection(step, store_, request.name());
  }
}

MethodHandler Service::peer_method() {
  return {&kSettleMethod, [this](rpc::ServerCall& call) {
            const auto request = read_request<v1::SettleRequest>(call);
            check_id(request.session());
            check_model_name(request.model());
            settle(call.caller().party.value_or(0), request.session(), request.model(),
                   [&] { return call.cancelled(); });
            call.write({});
          }};
}

void Service::settle(int convener, const std::string& session, const std::string& model,
                     const std::function<bool()>& cancelled) {
  const auto deadline = std::chrono::steady_clock::now() + kSettleTime;
  const std::string id = concat("settle ", convener, ' ', session);
  const Digest digest = Sha256().add(id).finish();
  const std::unique_ptr<SessionChannel> channel = context_.open(to_hex(std::span(digest).first(16)), [&] {
    return cancelled() || std::chrono::steady_clock::now() > deadline;
  });
  try {
    JointCall joint(context_.party, *channel, id, kWary);
    joint.confirm(model);
    const Verdict verdict = context_.catalogue.settle(joint, model);
    if (verdict.apply || !verdict.drop.empty())
      context_.log(LogLevel::info,
                   concat(verdict.apply ? "finished" : "undid", " an interrupted change of model ", model));
    channel->finish();
  } catch (const std::exception& error) {
    throw channel->abort(error);
  }
}

void Service::convene(const std::string& model) try {
  v1::SettleRequest request;
  request.set_session(random_id());
  request.set_model(model);
  std::atomic<bool> refused = false;
  const auto ask = [&](int peer) {
    try {
      const std::unique_ptr<rpc::Call> call = context_.mesh.dial(peer).call(kSettleMethod.name, kSettleTime);
      call->write_last(rpc::encode(request));
      v1::Empty answer;
      call->expect(answer);
    } catch (const Error&) {
      refused = true;
    }
  };
  // They end before this function does, so the peers have settled too when it returns.
  const std::array answers = {std::async(std::launch::async, ask, next_party(context_.party)),
                              std::async(std::launch::async, ask, previous_party(context_.party))};
  settle(context_.party, request.session(), model, [&] { return refused.load(); });
} catch (const Error& error) {
  context_.log(LogLevel::warning,
               concat("an interrupted change of model ", model, " is not settled yet: ", error.what()));
}

}  // namespace tercet::upkeep
