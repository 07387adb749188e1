#include "party/party.h"

#include <algorithm>
#include <initializer_list>

#include "net/rpc/session.h"
#include "party/admission.h"
#include "party/catalogue.h"

namespace tercet {
namespace {

using Clock = std::chrono::steady_clock;
using rpc::ServerCall;

/// The party that decides when each request starts.
constexpr int kSequencer = 0;

void require_role(const ServerCall& call, std::initializer_list<const char*> roles, std::string_view action) {
  const rpc::Identity& caller = call.caller();
  const auto held = [&](const char* role) { return caller.roles.contains(role); };
  if (held(kAdminRole) || std::any_of(roles.begin(), roles.end(), held)) return;
  fail(ErrorKind::refused, "the certificate of \"", caller.name, "\" may not ", action,
       ": that needs the role \"", *roles.begin(),
       "\". Use a configuration whose certificate has it, such as admin.toml.");
}

template <class Message>
Message read(ServerCall& call) {
  Message message;
  call.expect(message);
  return message;
}

long milliseconds_since(Clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start).count();
}

v1::RunReply to_reply(const ResultShare& result, const Traffic& traffic) {
  v1::RunReply reply;
  reply.set_bits(result.bits);
  reply.set_fraction(result.fraction);
  reply.mutable_words()->Add(result.words.begin(), result.words.end());
  reply.set_bytes(traffic.bytes);
  reply.set_online_bytes(traffic.online_bytes);
  reply.set_rounds(traffic.rounds);
  return reply;
}

}  // namespace

class Party::Service {
 public:
  Service(const PartyConfig& config, Log log)
      : party_(config.party),
        log_(std::move(log)),
        device_(open_device(config.device)),
        catalogue_(config.data, party_, *device_, config.limits.max_loaded_models),
        admission_(config.limits.max_running, config.limits.max_requests),
        mesh_({.self = party_,
               .credentials = config.credentials,
               .parties = config.parties,
               .connections = config.limits.connections,
               .log = [this](const std::string& line) { log_(LogLevel::info, line); }}),
        server_({.party = party_,
                 .listen = config.listen,
                 .credentials = config.credentials,
                 .parties = config.parties,
                 .client_trust = config.client_trust,
                 .methods = {mesh_.method(),
                             {kStatusMethod, std::bind_front(&Service::status, this)},
                             {kDescribeMethod, std::bind_front(&Service::describe, this)},
                             {kRunMethod, std::bind_front(&Service::run, this)},
                             {kShareMethod, std::bind_front(&Service::share, this)},
                             {kRemoveMethod, std::bind_front(&Service::remove, this)}},
                 .on_failure = std::bind_front(&Service::log_failure, this)}) {
    log_(LogLevel::info, concat("Tercet " TERCET_VERSION " party ", party_, " is listening on ",
                                config.listen.text(), " and computing on ", device_->name()));
  }

 private:
  void log_failure(const char* method, const rpc::Identity& caller, const Error& error) const {
    log_(LogLevel::warning, concat(method, " failed for \"", caller.name, "\": ", error.what()));
  }

  void log_deed(const ServerCall& call, const auto&... parts) const {
    log_(LogLevel::info, concat('"', call.caller().name, "\" ", parts...));
  }

  void status(ServerCall& call) {
    require_role(call, {kClientRole, kOwnerRole}, "ask for the status");
    read<v1::Empty>(call);
    v1::StatusReply reply;
    reply.set_version(TERCET_VERSION);
    reply.set_device(device_->name());
    if (const auto problem = mesh_.await_peers(std::chrono::seconds(1))) reply.set_problem(problem->what());
    call.write(rpc::encode(reply));
  }

  void describe(ServerCall& call) {
    require_role(call, {kClientRole, kOwnerRole}, "list models");
    call.write(rpc::encode(catalogue_.describe(read<v1::DescribeRequest>(call))));
  }

  void share(ServerCall& call) {
    require_role(call, {kOwnerRole}, "share a model");
    const Clock::time_point start = Clock::now();
    const v1::ModelHeader header =
        catalogue_.receive([&](v1::ModelPart& part) { call.expect(part); }, [&] { call.write({}); });
    log_deed(call, "shared model ", header.name(), " in ", milliseconds_since(start), " ms");
  }

  void remove(ServerCall& call) {
    require_role(call, {kOwnerRole}, "remove a model");
    const auto request = read<v1::RemoveRequest>(call);
    v1::RemoveReply reply;
    reply.set_existed(catalogue_.remove(request.name()));
    if (reply.existed()) log_deed(call, "removed model ", request.name());
    call.write(rpc::encode(reply));
  }

  void run(ServerCall& call) {
    require_role(call, {kClientRole}, "run a model");
    const auto request = read<v1::RunRequest>(call);
    const Clock::time_point start = Clock::now();
    check_id(request.session());
    // With its certificate in the id, a client can neither join nor block another's session.
    const std::string id = concat(call.caller().fingerprint, '/', request.session());
    const Digest digest = Sha256().add(id).finish();
    rpc::Session session(mesh_, to_hex(std::span(digest).first(16)), [&] { return call.cancelled(); });
    v1::RunReply reply;
    try {
      reply = compute(request, id, session);
      session.finish();
    } catch (const std::exception& error) {
      throw session.abort(error);
    }
    call.write(rpc::encode(reply));
    log_deed(call, "ran ", request.task(), " with model ", request.model(), " on ", request.records(), " x ",
             request.tokens(), " tokens in ", milliseconds_since(start), " ms");
  }

  v1::RunReply compute(const v1::RunRequest& request, const std::string& id, rpc::Session& session) {
    if (request.protocol() != kMaskedProtocol) {
      fail(ErrorKind::refused, "it does not run the protocol asked for (it runs: ", kMaskedProtocol, ")");
    }
    Admission::Ticket ticket(admission_);
    const Task task = parse_task(request.task());
    const std::shared_ptr<const SharedModel> model = catalogue_.get(request.model(), request.sharing());
    check_request(model->card(), task, request.records(), request.tokens());
    const BatchShare input = read_input(request);
    if (party_ == kSequencer) ticket.wait_for_turn([&] { session.check(); });

    Peers peers(party_, session);
    const ResultShare result = model->run(peers, concat(id, '/', request.sharing()), task, input);
    return to_reply(result, peers.traffic());
  }

  const int party_;
  const Log log_;
  const std::unique_ptr<Device> device_;
  Catalogue catalogue_;
  Admission admission_;
  rpc::Mesh mesh_;
  rpc::Server server_;  // Last, so that its handlers end before anything that they use.
};

Party::Party(const PartyConfig& config, Log log) {
  rpc::check_can_listen(
      config.listen);  // Before the peers are dialled, whose sessions a failed start would end.
  service_ = std::make_unique<Service>(config, std::move(log));
}

Party::~Party() = default;

}  // namespace tercet
