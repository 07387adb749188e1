#include "party/party.h"

#include <algorithm>

#include "core/memory_gauge.h"
#include "net/rpc/session.h"
#include "party/collection/service.h"
#include "party/complaint.h"
#include "party/noised_service.h"
#include "party/pool.h"
#include "party/readings_wire.h"
#include "party/schedule/scheduler.h"
#include "party/upkeep.pb.h"
#include "privacy/ledger.h"
#include "protocols/meter/meter.h"

namespace tercet {
namespace {

using rpc::ServerCall;

/// A Decode call ends when its client takes no reply for this long.
constexpr std::chrono::seconds kReaderPatience(60);

/// Starts the log's line for a call or batch in which a party or a client deviated from the protocol.
constexpr const char* kSecurityEvent = "security event: ";

/// Callers' texts reach the log, where a control character could forge a line or steer a terminal.
std::string one_line(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text[0]);
    std::size_t control = first < ' ' || first == 0x7f ? 1 : 0;
    if (text >= "\u0080" && text < "\u00a0") control = 2;
    if (text.starts_with("\u2028") || text.starts_with("\u2029")) control = 3;
    line += control == 0 ? text[0] : '?';
    text.remove_prefix(std::max<std::size_t>(control, 1));
  }
  return line;
}

/// Kernels are not constant-time, so only an owner of the weights may see how long each one took.
void check_metering(const ServerCall& call, std::uint32_t level) {
  if (read_metering(level) == Metering::trace) require_role(call, {kOwnerRole}, "trace a request");
}

/// Sends a step's result in messages of whole rows, each of about a mebibyte at most unless a row is larger.
bool write_rows(ServerCall& call, const schedule::Delivery& delivery, std::size_t row, std::size_t copies) {
  constexpr std::size_t kMessageValues = 1 << 18;
  const std::size_t most = std::max(row, kMessageValues / row * row);
  const std::size_t size = delivery.share.words.size() / copies;
  v1::DecodeReply reply;
  write_traffic(delivery.traffic, reply);
  for (std::size_t first = 0; first < size; first += most) {
    write_values(delivery.share, first, std::min(most, size - first), reply, copies);
    if (delivery.readings && first + most >= size)
      write_readings(*delivery.readings, *reply.mutable_readings());
    if (!call.write(rpc::encode(reply))) return false;
  }
  return true;
}

}  // namespace

class Party::Service {
 public:
  Service(const PartyConfig& config, Log log, Interposers interposers)
      : party_(config.party),
        interposers_(std::move(interposers)),
        log_([log = std::move(log)](LogLevel level, const std::string& line) { log(level, one_line(line)); }),
        device_(open_device(config.device)),
        loader_(party_, *device_, config.link),
        catalogue_(config.data, party_, loader_, config.limits.max_loaded_models),
        policies_(config.data, config.weakest_protocol),
        ledger_(config.data / "ledger.sqlite"),
        admission_(config.limits.max_running, config.limits.max_requests),
        decoder_admission_(config.limits.max_requests, config.limits.max_requests),
        cache_bytes_(static_cast<std::uint64_t>(config.limits.cache_mib) << 20),
        mesh_({.self = party_,
               .credentials = config.credentials,
               .parties = config.parties,
               .connections = config.limits.connections,
               .log = [this](const std::string& line) { log_(LogLevel::info, line); }}),
        host_{party_,     log_,      *device_,
              catalogue_, policies_, admission_,
              ledger_,    mesh_,     std::bind_front(&Service::open_session, this)},
        noised_(host_),
        collections_(host_, config.data),
        pool_(host_, config, [this] { return admission_.idle() && decoder_admission_.idle(); }),
        scheduler_({.party = party_,
                    .limits = {cache_bytes_, static_cast<std::uint64_t>(config.limits.max_sequences)},
                    .open = host_.open,
                    .on_cheating =
                        [this](const Error& error) {
                          log_(LogLevel::warning,
                               concat(kSecurityEvent, "a batch was dropped: ", error.what()));
                        }}),
        server_({.party = party_,
                 .listen = config.listen,
                 .credentials = config.credentials,
                 .parties = config.parties,
                 .client_trust = config.client_trust,
                 .methods = methods(),
                 .on_failure = std::bind_front(&Service::log_failure, this)}) {
    log_(LogLevel::info, concat("Tercet " TERCET_VERSION " party ", party_, " is listening on ",
                                config.listen.text(), " and computing on ", device_->name()));
  }

  ~Service() {
    mesh_.announce_stop();
    scheduler_.stop();
  }

 private:
  std::vector<rpc::Method> methods() {
    std::vector<rpc::Method> all = {{kStatusMethod, std::bind_front(&Service::status, this)},
                                    {kDescribeMethod, std::bind_front(&Service::describe, this)},
                                    {kRunMethod, std::bind_front(&Service::run, this)},
                                    {kDecodeMethod, std::bind_front(&Service::decode, this)},
                                    {kShareMethod, std::bind_front(&Service::share, this)},
                                    {kComplainMethod, std::bind_front(&Service::complain, this)},
                                    {kRemoveMethod, std::bind_front(&Service::remove, this)}};
    for (const auto& more : {noised_.methods(), collections_.methods()}) {
      all.insert(all.end(), more.begin(), more.end());
    }
    for (rpc::Method& method : all) {
      if (!interposers_.call) break;
      method.handle = [this, plain = method](ServerCall& call) {
        interposers_.call(plain.name, call, plain.handle);
      };
    }
    all.insert(all.end(), {mesh_.method(), pool_.method()});
    return all;
  }

  std::unique_ptr<SessionChannel> open_session(const std::string& id, std::function<bool()> cancelled) {
    std::unique_ptr<SessionChannel> session = std::make_unique<rpc::Session>(mesh_, id, std::move(cancelled));
    return interposers_.session ? interposers_.session(std::move(session)) : std::move(session);
  }

  void log_failure(const char* method, const rpc::Identity& caller, const Error& error) const {
    log_(LogLevel::warning, concat(error.kind() == ErrorKind::cheating ? kSecurityEvent : "", method,
                                   " failed for \"", caller.name, "\": ", error.what()));
  }

  void status(ServerCall& call) {
    require_any_role(call, "ask for the status");
    read_request<v1::Empty>(call);
    v1::StatusReply reply;
    reply.set_version(TERCET_VERSION);
    reply.set_device(device_->name());
    reply.set_weakest_protocol(std::string(protocol_name(policies_.operators_weakest())));
    if (const auto problem = mesh_.await_peers(std::chrono::seconds(1))) reply.set_problem(problem->what());
    const schedule::CacheUse use = scheduler_.use();
    v1::CacheUse& cache = *reply.mutable_cache();
    cache.set_pages(use.pages);
    cache.set_used_bytes(use.bytes);
    cache.set_bytes(cache_bytes_);
    cache.set_sequences(use.sequences);
    cache.set_waiting(scheduler_.waiting());
    *reply.mutable_pool() = pool_.use();
    if (const MemoryGauge* gauge = gauge_of(*device_); gauge != nullptr && has_role(call, kOwnerRole)) {
      const MemoryGauge::Reading memory = gauge->read();
      reply.set_held_bytes(memory.held);
      reply.set_peak_bytes(memory.peak);
    }
    call.write(rpc::encode(reply));
  }

  void complain(ServerCall& call) {
    require_any_role(call, "report cheating");
    read_request<v1::Empty>(call);
    log_(LogLevel::warning, concat(kSecurityEvent, '"', call.caller().name,
                                   "\" reports that it detected cheating in a request"));
    call.write({});
  }

  void describe(ServerCall& call) {
    require_any_role(call, "list models");
    call.write(rpc::encode(catalogue_.describe(read_request<v1::DescribeRequest>(call))));
  }

  void share(ServerCall& call) {
    require_role(call, {kOwnerRole}, "share a model");
    const CallTimer timer;
    v1::ShareAnswer answer;
    answer.set_takes_seal(true);
    const v1::ModelHeader header =
        catalogue_.receive([&](v1::ModelPart& part) { call.expect(part); },
                           [&] { call.write(rpc::encode(answer)); }, policies_.operators_weakest());
    host_.log_deed(call, "shared model ", header.name(),
                   header.protocols().empty() ? "" : " for " + protocol_names(read_protocols(header)),
                   timer.text());
  }

  void remove(ServerCall& call) {
    require_role(call, {kOwnerRole}, "remove a model");
    const auto request = read_request<v1::RemoveRequest>(call);
    v1::RemoveReply reply;
    reply.set_existed(catalogue_.remove(request.name()));
    if (reply.existed()) host_.log_deed(call, "removed model ", request.name());
    call.write(rpc::encode(reply));
  }

  void run(ServerCall& call) {
    require_role(call, {kClientRole}, "run a model");
    const auto request = read_request<v1::RunRequest>(call);
    check_metering(call, request.metering());
    const CallTimer timer;
    v1::RunReply reply;
    host_.meet(call, request.protocol(), request.session(),
               [&](Meeting& meeting) { reply = compute(request, meeting); });
    call.write(rpc::encode(reply));
    host_.log_deed(call, "ran ", request.task(), " with model ", request.model(), " on ", request.records(),
                   " x ", request.tokens(), " tokens", protocol_suffix(parse_protocol(request.protocol())),
                   timer.text());
  }

  v1::RunReply compute(const v1::RunRequest& request, Meeting& meeting) {
    Admission::Ticket ticket(admission_);
    policies_.allow_protocol(request.model(), meeting.protocol());
    policies_.allow_exact_results(request.model());
    const Task task = parse_task(request.task());
    const std::shared_ptr<const SharedModel> model =
        catalogue_.get(request.model(), request.sharing(), meeting.protocol());
    check_request(model->card(), task, request.records(), request.tokens());
    const BatchShare input = read_input(request);
    if (meeting.leads()) ticket.wait_for_turn([&] { meeting.check(); });
    if (meeting.protocol() == Protocol::masked) return pool_.serve(request, model, input, meeting);

    const Metering metering = read_metering(request.metering());
    Meter meter(meeting.peers(), metering);
    const ResultShare result =
        model->run(meter.peers(), concat(meeting.id(), '/', request.sharing()), task, input, &meter);
    v1::RunReply reply = to_reply(result, meter.peers().traffic());
    if (metering != Metering::off) write_readings(meter.take(), *reply.mutable_readings());
    return reply;
  }

  void decode(ServerCall& call) {
    require_role(call, {kClientRole}, "run a model");
    const auto request = read_request<v1::DecodeRequest>(call);
    check_metering(call, request.metering());
    const CallTimer timer;
    call.limit_writes(kReaderPatience);
    const bool scoring = request.task() == task_name(Task::score);
    std::optional<Admission::Ticket> ticket;
    Protocol protocol = Protocol::masked;
    std::size_t row = 1;
    std::size_t tokens = 0;

    const auto prepare = [&] {
      protocol = parse_wire_protocol(request.protocol());
      policies_.allow_protocol(request.model(), protocol);
      ticket.emplace(decoder_admission_);
      policies_.allow_exact_results(request.model());
      schedule::Request::Job job = {.prompt = read_prompt(request),
                                    .caller = {call.caller().fingerprint, read_metering(request.metering())}};
      job.model = catalogue_.get(request.model(), request.sharing(), protocol);
      if (scoring) row = job.model->card().config.vocabulary;
      return job;
    };
    const auto deliver = [&](const schedule::Delivery& delivery) {
      tokens += delivery.share.words.size() / result_copies(protocol) / row;
      return write_rows(call, delivery, row, result_copies(protocol));
    };
    const std::optional<int> left_at =
        scheduler_.serve({.id = bound_session(call, request.session()),
                          .prepare = prepare,
                          .reader = {[&] { return call.cancelled(); }, deliver}});

    // Cancelling is how a client ends at a stop token, so it is no failure, wherever it is seen first.
    if (left_at) {
      v1::DecodeReply reply;
      reply.set_ended_at(*left_at);
      call.write(rpc::encode(reply));
    }
    host_.log_deed(call, scoring ? "scored " : "generated ", tokens, " tokens with model ", request.model(),
                   scoring ? "" : concat(" after a prompt of ", request.prompt_tokens()),
                   protocol_suffix(protocol), timer.text());
  }

  const int party_;
  const Interposers interposers_;
  const Log log_;
  const std::unique_ptr<Device> device_;
  ModelLoader loader_;
  Catalogue catalogue_;
  Policies policies_;
  privacy::Ledger ledger_;
  Admission admission_;
  Admission decoder_admission_;  // Only counts. The scheduler gives the turns.
  const std::uint64_t cache_bytes_;
  rpc::Mesh mesh_;
  const Host host_;
  NoisedService noised_;
  collection::Service collections_;
  Pool pool_;
  schedule::Scheduler scheduler_;
  rpc::Server server_;  // Last, so that its handlers end before anything that they use.
};

Party::Party(const PartyConfig& config, Log log, Interposers interposers) {
  rpc::check_can_listen(
      config.listen);  // Before the peers are dialled, whose sessions a failed start would end.
  service_ = std::make_unique<Service>(config, std::move(log), std::move(interposers));
}

Party::~Party() = default;

}  // namespace tercet
