#include "party/party.h"

#include <algorithm>

#include "api/methods.h"
#include "api/trust/trust_config.h"
#include "core/memory_gauge.h"
#include "net/rpc/health.h"
#include "party/access/access_service.h"
#include "party/collection/service.h"
#include "party/model_service.h"
#include "party/monitor/gauges.h"
#include "party/monitor/pages.h"
#include "party/noised_service.h"
#include "party/schedule/decode_service.h"
#include "party/serve/bounded_request.h"
#include "party/serve/call_gate.h"
#include "party/serve/sessions.h"
#include "party/serve/trust_status.h"
#include "party/serve/trust_watch.h"
#include "party/share_service.h"
#include "party/upkeep/service.h"
#include "privacy/ledger/ledger.h"
#include "runtime/generate/prefill.h"

namespace tercet {
namespace {

using rpc::ServerCall;

/// How long a request waits to reach the other two. No client stands between the three starts of a batch, so
/// one that is late is one that party 0 misnamed.
constexpr std::chrono::seconds kRequestPatience(20);
constexpr std::chrono::seconds kBatchPatience(5);

std::uint64_t bytes_of(int mebibytes) {
  return static_cast<std::uint64_t>(mebibytes) << 20;
}

Placement::Options placement_on(const Devices& devices, const PartyLimits& limits, Metrics& metrics) {
  Placement::Options options = {.most_bytes = bytes_of(limits.memory_mib),
                                .on_refusal = [&metrics] { metrics.count_refusal("memory"); }};
  for (const auto& device : devices) options.devices.push_back(device.get());
  return options;
}

std::string names_of(const Devices& devices) {
  std::string names;
  for (const auto& device : devices) names += (names.empty() ? "" : ", ") + device->name();
  return names;
}

}  // namespace

class Party::Service {
 public:
  Service(const PartyConfig& config, Log log, Interposers interposers)
      : party_(config.party),
        limits_(config.limits),
        data_(config.data),
        interposers_(std::move(interposers)),
        monitor_(config, std::move(log)),
        log_(std::bind_front(&Monitor::say, &monitor_)),
        devices_(interposers_.devices ? interposers_.devices() : open_devices(config.device, config.gpus)),
        loader_(party_, placement_on(devices_, limits_, monitor_.metrics()), config.link),
        catalogue_(config.data, party_, loader_, limits_.max_loaded_models),
        policies_(config.data, config.weakest_protocol),
        ledger_(config.data / "ledger.sqlite"),
        admission_(party_, limits_, std::bind_front(&Metrics::count_refusal, &monitor_.metrics())),
        dates_(trust_of(config), party_),
        mesh_({.self = party_,
               .credentials = config.credentials,
               .parties = config.parties,
               .connections = limits_.connections,
               .patience = config.patience,
               .log = std::bind_front(log_, LogLevel::info),
               .on_cheating = [this](const Error& error) { monitor_.violation(error.what()); },
               .roster = config.roster,
               .server_limits = config.transport}),
        access_(config.data, trust_of(config)),
        sessions_(mesh_, monitor_, interposers_),
        context_{party_,
                 log_,
                 *devices_.front(),
                 catalogue_,
                 policies_,
                 access_,
                 admission_,
                 ledger_,
                 mesh_,
                 sessions_.opener(),
                 sessions_.opener(kRequestPatience)},
        gate_(context_, limits_, monitor_, devices_),
        noised_(context_),
        collections_(context_, config.data),
        grants_(context_, collections_.store()),
        shares_(context_, collections_.store()),
        upkeep_(context_, collections_.store(), config.data),
        pool_(context_, config, [this] { return admission_.held() == 0 && !gate_.draining(); }),
        scheduler_({.party = party_,
                    .limits = {bytes_of(limits_.cache_mib), static_cast<std::uint64_t>(limits_.max_sequences),
                               names_of(devices_) == "cpu" ? 1 : kFastestPace},
                    .open = context_.gather,
                    .on_cheating =
                        [this](const Error& error) {
                          monitor_.violation(concat("a batch was dropped: ", error.what()));
                        },
                    .open_batch = sessions_.opener(kBatchPatience),
                    .kept = {bytes_of(limits_.conversation_mib),
                             std::chrono::seconds(limits_.conversation_seconds)}}),
        models_(context_, pool_, config.link),
        decoders_(context_, scheduler_, monitor_.metrics()),
        server_({.party = party_,
                 .listen = config.listen,
                 .credentials = config.credentials,
                 .parties = config.parties,
                 .client_trust = config.client_trust,
                 .methods = methods(),
                 .on_failure = std::bind_front(&Monitor::call_failed, &monitor_),
                 .roster = config.roster,
                 .limits = config.transport,
                 .on_refused_login = std::bind_front(&Monitor::login_refused, &monitor_),
                 .on_overload = std::bind_front(&Metrics::count_refusal, &monitor_.metrics())}),
        trust_watch_(config, log_, mesh_, server_, dates_, access_) {
    log_(LogLevel::info, concat("Tercet " TERCET_VERSION " party ", party_, " is listening on ",
                                config.listen.text(), " and computing on ", names_of(devices_)));
    if (config.device == DeviceChoice::automatic && names_of(devices_) == "cpu")
      log_(LogLevel::info, "it chose the CPU, because " + why_no_gpu());
    if (!config.monitor) return;
    pages_.emplace(*config.monitor,
                   MonitorServer::Pages{[this] { return metrics(); }, [this] { return unready(); }});
    log_(LogLevel::info, "metrics and health are on http://" + config.monitor->text());
  }

  ~Service() {
    mesh_.announce_stop();
    scheduler_.stop();
  }

  int drain() {
    gate_.drain();
    return gate_.calls();
  }

  [[nodiscard]] bool is_quiet() const { return gate_.calls() == 0 && !mesh_.is_needed(); }

 private:
  std::vector<rpc::Handler> methods() {
    std::vector<MethodHandler> all = {{&kStatusMethod, std::bind_front(&Service::status, this)},
                                      {&kComplainMethod, std::bind_front(&Service::complain, this)}};
    for (const auto& more : {grants_.methods(), shares_.methods(), models_.methods(), decoders_.methods(),
                             noised_.methods(), collections_.methods(), upkeep_.methods()}) {
      all.insert(all.end(), more.begin(), more.end());
    }
    std::vector<rpc::Handler> served = {mesh_.method(), gate_.guard(pool_.method()),
                                        gate_.guard(upkeep_.peer_method()),
                                        rpc::health_method([this] { return !unready(); })};
    for (const MethodHandler& handler : all) {
      rpc::Handler& guarded = served.emplace_back(gate_.guard(handler));
      if (!interposers_.call) continue;
      guarded.handle = [this, plain = guarded](ServerCall& call) {
        interposers_.call(plain.name, call, plain.handle);
      };
    }
    return served;
  }

  /// Anyone may read this, so it names no address and no certificate.
  [[nodiscard]] std::optional<std::string> unready() const {
    if (gate_.draining()) return kDraining;
    for (const rpc::LinkReport& link : mesh_.links()) {
      if (link.fault != rpc::Fault::none) return concat("it has no link with party ", link.peer);
    }
    return std::nullopt;
  }

  void read_state(Gauges& gauges) {
    const auto add = [&](const char* name, const char* help, auto value) {
      gauges.push_back({name, help, static_cast<double>(value)});
    };
    const int queued = admission_.waiting_for_turns() + static_cast<int>(scheduler_.waiting());
    add("tercet_requests_running", "Requests that hold a place and are not queued here.",
        std::max(0, admission_.held() - queued));
    add("tercet_requests_queued", "Requests that wait for a turn or for the cache, at party 0.", queued);
    add("tercet_calls_open", "Clients' calls in progress, which a drain waits for.", gate_.calls());
    add("tercet_requests_limit", "max_requests.", limits_.max_requests);
    const schedule::CacheUse cache = scheduler_.use();
    add("tercet_kv_pages", "Pages of keys and values that requests hold.", cache.pages);
    add("tercet_kv_used_bytes", "The size of those pages.", cache.bytes);
    add("tercet_kv_kept_bytes", "The caches of conversations between their turns.", cache.kept_bytes);
    add("tercet_kv_limit_bytes", "cache_mib.", bytes_of(limits_.cache_mib));
    add("tercet_ready", "1 if both links are up and the party is not draining.", !unready());
    for (const rpc::LinkReport& link : mesh_.links()) {
      gauges.push_back({"tercet_link_up", "1 if the link works both ways.",
                        link.fault == rpc::Fault::none ? 1.0 : 0.0, "peer", std::to_string(link.peer)});
    }
    // Clients share one series, so that the page names none of them.
    std::map<std::string, std::chrono::sys_seconds> earliest;
    for (const Expiry& each : dates_.expiries()) {
      auto& time = earliest.emplace(each.holder.starts_with("client ") ? "clients" : each.holder, each.time)
                       .first->second;
      time = std::min(time, each.time);
    }
    for (const auto& [holder, time] : earliest) {
      gauges.push_back({"tercet_certificate_expiry_timestamp_seconds", "When a certificate expires.",
                        static_cast<double>(time.time_since_epoch().count()), "certificate", holder});
    }
  }

  /// A source that fails, as a damaged ledger or a lost GPU does, must not take the other metrics with it.
  std::string metrics() {
    Gauges gauges;
    const std::array<std::function<void()>, 4> sources = {
        [&] { read_state(gauges); }, [&] { read_process(data_, gauges); },
        [&] { read_gpus(devices_, gauges); }, [&] { read_budgets(collections_.store(), ledger_, gauges); }};
    double failures = 0;
    for (const auto& read : sources) {
      try {
        read();
      } catch (const std::exception&) {
        ++failures;
      }
    }
    gauges.push_back({"tercet_unread_sources", "Sources of metrics that failed in this scrape.", failures});
    return monitor_.metrics().text(gauges);
  }

  void status(ServerCall& call) {
    read_request<v1::Empty>(call);
    v1::StatusReply reply;
    reply.set_version(TERCET_VERSION);
    reply.set_device(names_of(devices_));
    reply.set_weakest_protocol(std::string(protocol_name(policies_.operators_weakest())));
    if (gate_.draining()) {
      reply.set_problem(concat(mesh_.endpoint(party_).text(), " is unavailable: ", kDraining));
    } else if (const auto problem = mesh_.await_peers(std::chrono::seconds(1))) {
      reply.set_problem(problem->what());
    }
    write_trust_status(party_, mesh_, dates_, call.caller(), reply);
    if (has_role(call, kAdminRole)) write_load(reply);
    call.write(rpc::encode(reply));
  }

  /// This follows from other clients' requests, so it is for operators alone.
  void write_load(v1::StatusReply& reply) {
    const schedule::CacheUse use = scheduler_.use();
    v1::CacheUse& cache = *reply.mutable_cache();
    cache.set_pages(use.pages);
    cache.set_used_bytes(use.bytes);
    cache.set_bytes(bytes_of(limits_.cache_mib));
    cache.set_sequences(use.sequences);
    cache.set_waiting(scheduler_.waiting());
    *reply.mutable_pool() = pool_.use();
    for (const auto& device : devices_) {
      const MemoryGauge* gauge = gauge_of(*device);
      if (gauge == nullptr) continue;
      const MemoryGauge::Reading memory = gauge->read();
      reply.set_held_bytes(reply.held_bytes() + memory.held);
      reply.set_peak_bytes(reply.peak_bytes() + memory.peak);
    }
  }

  void complain(ServerCall& call) {
    read_request<v1::Empty>(call);
    const rpc::Identity& caller = call.caller();
    monitor_.violation(concat('"', caller.name, "\" reports that it detected cheating in a request"),
                       {{"identity", caller.name}, {"fingerprint", caller.fingerprint}});
    call.write({});
  }

  const int party_;
  const PartyLimits limits_;
  const std::filesystem::path data_;
  const Interposers interposers_;
  Monitor monitor_;
  const Log log_;
  const Devices devices_;
  ModelLoader loader_;
  Catalogue catalogue_;
  Policies policies_;
  privacy::Ledger ledger_;
  Admission admission_;
  CertificateDates dates_;
  rpc::Mesh mesh_;
  Access access_;
  const Sessions sessions_;
  const PartyContext context_;
  CallGate gate_;
  NoisedService noised_;
  collection::Service collections_;
  AccessService grants_;
  ShareService shares_;
  upkeep::Service upkeep_;
  PreprocessingPool pool_;
  schedule::Scheduler scheduler_;
  ModelService models_;
  DecodeService decoders_;
  rpc::Server server_;  // After all that its handlers use, so that they end first.
  TrustWatch trust_watch_;
  std::optional<MonitorServer> pages_;
};

Party::Party(const PartyConfig& config, Log log, Interposers interposers) {
  // Before the peers are dialled, whose sessions a failed start would end.
  rpc::check_can_listen(config.listen);
  if (config.monitor) rpc::check_can_listen(*config.monitor);
  service_ = std::make_unique<Service>(config, std::move(log), std::move(interposers));
}

Party::~Party() = default;

int Party::drain() {
  return service_->drain();
}

bool Party::is_quiet() const {
  return service_->is_quiet();
}

}  // namespace tercet
