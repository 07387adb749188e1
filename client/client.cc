#include "tercet/client.h"

#include <ranges>

#include "api/wire.h"
#include "client/checkpoint.h"
#include "client/checks.h"
#include "client/full_status.h"
#include "client/model_state.h"
#include "client/parties.h"
#include "client/together.h"
#include "core/error.h"
#include "runtime/encode/clear_model.h"

namespace tercet::sdk {
namespace {

DeviceChoice to_choice(Device device) {
  if (device == Device::automatic) return DeviceChoice::automatic;
  return device == Device::cuda ? DeviceChoice::cuda : DeviceChoice::cpu;
}

std::optional<tercet::Protocol> chosen_protocol(const ClientOptions& options) {
  if (!options.protocol) return std::nullopt;
  return from_sdk(*options.protocol);
}

}  // namespace

tercet::Protocol from_sdk(Protocol protocol) {
  const auto index = static_cast<std::size_t>(protocol);
  if (index >= kProtocols.size()) fail(ErrorKind::bad_input, "there is no protocol number ", index);
  return kProtocols.at(index);
}

Protocol to_sdk(tercet::Protocol protocol) {
  return static_cast<Protocol>(protocol);
}

std::string protocol_name(Protocol protocol) {
  return std::string(protocol_name(from_sdk(protocol)));
}

Protocol parse_protocol(std::string_view name) {
  return to_sdk(tercet::parse_protocol(name));
}

Trios& Client::State::trios() const {
  if (!parties) fail(ErrorKind::bad_input, "a clear engine has no parties. Use a cluster, or local parties.");
  return parties->trios(reporter);
}

std::unique_ptr<Runner> Client::State::make_runner(const std::string& model) const {
  if (is_remote()) return make_remote_runner(parties, model, protocol(), reporter);
  const std::filesystem::path path = find_checkpoint(model, reporter);
  return parties ? make_local_runner(parties, path, protocol(), weights, reporter)
                 : make_clear_runner(path, engine, clear_device, weights, reporter);
}

std::string Client::State::name_at_parties(const std::string& model, bool for_noise) const {
  if (is_remote() || trios().cluster(0).has_model(model)) return model;
  const std::unique_ptr<Runner> runner = make_runner(model);
  if (for_noise) require_encoder(runner->card(), "a policy");
  return runner->served().name();
}

std::string version() {
  return TERCET_VERSION;
}

Client Client::connect(const std::filesystem::path& cluster_file, const ClientOptions& options) {
  return connect_all({cluster_file}, options);
}

Client Client::connect_all(const std::vector<std::filesystem::path>& cluster_files,
                           const ClientOptions& options) {
  return Client(std::make_shared<State>(State{.reporter = Reporter(options),
                                              .parties = std::make_shared<Parties>(cluster_files, options),
                                              .chosen_protocol = chosen_protocol(options)}));
}

Client Client::local(const LocalOptions& local, const ClientOptions& options) {
  auto parties = std::make_shared<Parties>(local.folder.empty() ? tercet_home() / "local" : local.folder,
                                           to_choice(local.device));
  return Client(std::make_shared<State>(State{.reporter = Reporter(options),
                                              .parties = std::move(parties),
                                              .chosen_protocol = chosen_protocol(options),
                                              .weights = weight_kind(options.public_weights)}));
}

Client Client::clear(ClearEngine engine, const ClientOptions& options) {
  const auto chosen = engine == ClearEngine::exact   ? tercet::ClearEngine::exact
                      : engine == ClearEngine::fixed ? tercet::ClearEngine::fixed
                                                     : tercet::ClearEngine::floating;
  return Client(std::make_shared<State>(State{
      .reporter = Reporter(options), .engine = chosen, .weights = weight_kind(options.public_weights)}));
}

Client Client::clear_on(Device device, const ClientOptions& options) {
  return Client(std::make_shared<State>(State{.reporter = Reporter(options),
                                              .clear_device = to_choice(device),
                                              .weights = weight_kind(options.public_weights)}));
}

Model Client::open(const std::string& model) const {
  return Model(std::make_shared<Model::State>(state_->make_runner(model), state_->reporter));
}

ModelInfo Client::inspect(const std::string& model) const {
  if (state_->is_remote()) return describe(state_->make_runner(model)->card());
  return describe(
      load_with_plan(find_checkpoint(model, state_->reporter), state_->reporter, state_->weights).card);
}

std::vector<PartyInfo> Client::status() const {
  Trios& trios = state_->trios();
  std::vector<std::array<PartyStatus, kParties>> statuses(trios.size());
  run_together(trios.size(), [&](std::size_t trio) { statuses[trio] = full_status(trios.cluster(trio)); });
  std::vector<PartyInfo> parties;
  for (const PartyStatus& party : statuses | std::views::join) {
    const CacheStatus& cache = party.cache;
    parties.push_back({party.address,
                       party.ready,
                       party.problem,
                       party.device,
                       party.version,
                       {cache.pages, cache.used_bytes, cache.bytes, cache.sequences, cache.waiting},
                       {party.pool.ready, party.pool.used_bytes, party.pool.bytes},
                       to_sdk(party.weakest_protocol),
                       trios.file(parties.size() / kParties),
                       party.fault,
                       party.links,
                       party.certificates});
  }
  return parties;
}

std::vector<ModelEntry> Client::list_models() const {
  std::vector<ModelEntry> models;
  Trios& trios = state_->trios();
  trios.each(trios.all(), [&](Attempt& attempt) {
    for (const StoredModel& model : attempt.cluster.list_models()) {
      models.push_back({model.name,
                        model.architecture,
                        model.scheme,
                        model.stored_bytes,
                        model.problem,
                        {},
                        trios.file(attempt.trio),
                        model.scheme == kPublicScheme});
      for (const tercet::Protocol each : model.protocols) models.back().protocols.push_back(to_sdk(each));
    }
  });
  return models;
}

ShareReport Client::share(const std::string& checkpoint, const std::string& name,
                          const ShareOptions& options) const {
  return state_->share(checkpoint, name, options, std::nullopt);
}

void Client::remove_model(const std::string& name) const {
  Trios& trios = state_->trios();
  bool existed = false;
  trios.each(trios.all(), [&](Attempt& attempt) {
    if (!attempt.cluster.has_model(name)) return;
    existed = true;
    attempt.cluster.remove_model(name);
  });
  if (!existed) trios.cluster(0).remove_model(name);  // It says what there is instead.
}

std::vector<std::int32_t> tokenize(const std::string& checkpoint, std::string_view text,
                                   const TokenizeOptions& options, const ClientOptions& client) {
  const std::filesystem::path path = find_checkpoint(checkpoint, Reporter(client), Fetch::tokenizer);
  return token_ids(Tokenizer(read_tokenizer_files(path)), text, options);
}

}  // namespace tercet::sdk
