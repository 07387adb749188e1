#include "party/party.h"

#include <algorithm>
#include <initializer_list>

#include "net/rpc/session.h"
#include "party/admission.h"
#include "party/catalogue.h"
#include "party/schedule/scheduler.h"

namespace tercet {
namespace {

using Clock = std::chrono::steady_clock;
using rpc::ServerCall;

/// A Decode call ends when its client takes no reply for this long.
constexpr std::chrono::seconds kReaderPatience(60);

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

/// Sends a step's result in messages of whole rows, each of about a mebibyte at most unless a row is larger.
bool write_rows(ServerCall& call, const schedule::Delivery& delivery, std::size_t row) {
  constexpr std::size_t kMessageValues = 1 << 18;
  const std::size_t most = std::max(row, kMessageValues / row * row);
  const std::size_t size = delivery.share.words.size();
  v1::DecodeReply reply;
  reply.set_bytes(delivery.traffic.bytes);
  reply.set_online_bytes(delivery.traffic.online_bytes);
  reply.set_rounds(delivery.traffic.rounds);
  for (std::size_t first = 0; first < size; first += most) {
    write_values(delivery.share, first, std::min(most, size - first), reply);
    if (!call.write(rpc::encode(reply))) return false;
  }
  return true;
}

void check_protocol(const std::string& protocol) {
  if (protocol == kMaskedProtocol) return;
  fail(ErrorKind::refused, "it does not run the protocol asked for (it runs: ", kMaskedProtocol, ")");
}

/// With its certificate in the id, a client can neither join nor block another's session.
std::string request_id(const ServerCall& call, const std::string& session) {
  check_id(session);
  return concat(call.caller().fingerprint, '/', session);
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
        decoder_admission_(config.limits.max_requests, config.limits.max_requests),
        cache_bytes_(static_cast<std::uint64_t>(config.limits.cache_mib) << 20),
        mesh_({.self = party_,
               .credentials = config.credentials,
               .parties = config.parties,
               .connections = config.limits.connections,
               .log = [this](const std::string& line) { log_(LogLevel::info, line); }}),
        scheduler_({.party = party_,
                    .limits = {cache_bytes_, static_cast<std::uint64_t>(config.limits.max_sequences)},
                    .open =
                        [this](const std::string& id, std::function<bool()> cancelled) {
                          return std::make_unique<rpc::Session>(mesh_, id, std::move(cancelled));
                        }}),
        server_({.party = party_,
                 .listen = config.listen,
                 .credentials = config.credentials,
                 .parties = config.parties,
                 .client_trust = config.client_trust,
                 .methods = {mesh_.method(),
                             {kStatusMethod, std::bind_front(&Service::status, this)},
                             {kDescribeMethod, std::bind_front(&Service::describe, this)},
                             {kRunMethod, std::bind_front(&Service::run, this)},
                             {kDecodeMethod, std::bind_front(&Service::decode, this)},
                             {kShareMethod, std::bind_front(&Service::share, this)},
                             {kRemoveMethod, std::bind_front(&Service::remove, this)}},
                 .on_failure = std::bind_front(&Service::log_failure, this)}) {
    log_(LogLevel::info, concat("Tercet " TERCET_VERSION " party ", party_, " is listening on ",
                                config.listen.text(), " and computing on ", device_->name()));
  }

  ~Service() {
    mesh_.announce_stop();
    scheduler_.stop();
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
    const schedule::CacheUse use = scheduler_.use();
    v1::CacheUse& cache = *reply.mutable_cache();
    cache.set_pages(use.pages);
    cache.set_used_bytes(use.bytes);
    cache.set_bytes(cache_bytes_);
    cache.set_sequences(use.sequences);
    cache.set_waiting(scheduler_.waiting());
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
    const std::string id = request_id(call, request.session());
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
    check_protocol(request.protocol());
    Admission::Ticket ticket(admission_);
    const Task task = parse_task(request.task());
    const std::shared_ptr<const SharedModel> model = catalogue_.get(request.model(), request.sharing());
    check_request(model->card(), task, request.records(), request.tokens());
    const BatchShare input = read_input(request);
    if (party_ == schedule::kLeader) ticket.wait_for_turn([&] { session.check(); });

    Peers peers(party_, session);
    const ResultShare result = model->run(peers, concat(id, '/', request.sharing()), task, input);
    return to_reply(result, peers.traffic());
  }

  void decode(ServerCall& call) {
    require_role(call, {kClientRole}, "run a model");
    const auto request = read<v1::DecodeRequest>(call);
    const Clock::time_point start = Clock::now();
    call.limit_writes(kReaderPatience);
    const bool scoring = request.task() == task_name(Task::score);
    std::optional<Admission::Ticket> ticket;
    std::size_t row = 1;
    std::size_t tokens = 0;

    const auto prepare = [&] {
      check_protocol(request.protocol());
      ticket.emplace(decoder_admission_);
      schedule::Request::Job job = {.prompt = read_prompt(request)};
      job.model = catalogue_.get(request.model(), request.sharing());
      if (scoring) row = job.model->card().config.vocabulary;
      return job;
    };
    const auto deliver = [&](const schedule::Delivery& delivery) {
      tokens += delivery.share.words.size() / row;
      return write_rows(call, delivery, row);
    };
    const std::optional<int> left_at =
        scheduler_.serve({.id = request_id(call, request.session()),
                          .prepare = prepare,
                          .reader = {[&] { return call.cancelled(); }, deliver}});

    // Cancelling is how a client ends at a stop token, so it is no failure, wherever it is seen first.
    if (left_at) {
      v1::DecodeReply reply;
      reply.set_ended_at(*left_at);
      call.write(rpc::encode(reply));
    }
    log_deed(call, scoring ? "scored " : "generated ", tokens, " tokens with model ", request.model(),
             scoring ? "" : concat(" after a prompt of ", request.prompt_tokens()), " in ",
             milliseconds_since(start), " ms");
  }

  const int party_;
  const Log log_;
  const std::unique_ptr<Device> device_;
  Catalogue catalogue_;
  Admission admission_;
  Admission decoder_admission_;  // Only counts. The scheduler gives the turns.
  const std::uint64_t cache_bytes_;
  rpc::Mesh mesh_;
  schedule::Scheduler scheduler_;
  rpc::Server server_;  // Last, so that its handlers end before anything that they use.
};

Party::Party(const PartyConfig& config, Log log) {
  rpc::check_can_listen(
      config.listen);  // Before the peers are dialled, whose sessions a failed start would end.
  service_ = std::make_unique<Service>(config, std::move(log));
}

Party::~Party() = default;

}  // namespace tercet
