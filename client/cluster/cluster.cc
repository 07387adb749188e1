#include "client/cluster/cluster.h"

#include <algorithm>
#include <future>
#include <map>

#include "api/access_wire.h"
#include "api/methods.h"
#include "api/readings_wire.h"
#include "api/wire.h"
#include "client/cluster/decode.h"
#include "client/cluster/state.h"
#include "client/cluster/upload.h"
#include "core/disk.h"
#include "runtime/encode/shared_model.h"

namespace tercet {
namespace {

/// What each party says of one model.
using Entries = std::array<std::optional<v1::ModelEntry>, kParties>;

/// Every model, or the one of this name. The first `cards` parties are asked for its card.
std::map<std::string, Entries> describe(Dialer& dialer, const std::string& name = {}, int cards = 0) {
  std::array<v1::DescribeRequest, kParties> requests;
  for (v1::DescribeRequest& request : requests) request.set_name(name);
  for (int party = 0; party < cards; ++party) requests.at(party).set_with_card(true);
  const auto& lock_folder = dialer.config().lock_folder;
  const Descriptor lock = lock_folder ? lock_path(*lock_folder) : Descriptor();
  auto replies = dialer.with_connections([&](const Connections& connections) {
    return ask_all<v1::DescribeReply>(connections, kDescribeMethod, requests);
  });

  std::map<std::string, Entries> models;
  for (int party = 0; party < kParties; ++party) {
    for (v1::ModelEntry& entry : *replies.at(party).mutable_models()) {
      Entries& entries = models[entry.header().name()];
      entries.at(party) = std::move(entry);
    }
  }
  return models;
}

/// Why the three cannot run a model together, if they cannot.
std::optional<Error> disagreement(const Entries& entries) {
  constexpr const char* kCure = ". Share it again with `tercet model share`.";
  const v1::ModelHeader* first = nullptr;
  for (int party = 0; party < kParties; ++party) {
    const std::optional<v1::ModelEntry>& entry = entries.at(party);
    if (!entry) {
      return Error(ErrorKind::refused,
                   concat("party ", party, " has no share of it", kCure,
                          " If that party has lost its data, `tercet cluster recover` refills it."));
    }
    if (!entry->problem().empty())
      return Error(ErrorKind::internal, concat("party ", party, ": ", entry->problem()));
    if (first == nullptr) first = &entry->header();
    if (entry->header().sharing() != first->sharing()) {
      if (model_identity(entry->header()) == model_identity(*first)) {
        return Error(ErrorKind::unavailable,
                     concat("a refresh or an upload has so far switched only one of parties 0 and ", party,
                            " to its new shares. If that lasts, repeat `tercet cluster refresh` or `tercet "
                            "model share`."));
      }
      return Error(ErrorKind::refused,
                   concat("parties 0 and ", party, " hold different sharings of it", kCure));
    }
    if (entry->header().card_digest() != first->card_digest()) {
      return Error(ErrorKind::cheating,
                   concat("parties 0 and ", party, " give different cards for it", kCure));
    }
    if (entry->header().architecture() != first->architecture() ||
        entry->header().scheme() != first->scheme() || entry->header().tag() != first->tag() ||
        model_identity(entry->header()) != model_identity(*first) ||
        !std::ranges::equal(entry->header().protocols(), first->protocols())) {
      return Error(ErrorKind::cheating, concat("parties 0 and ", party, " describe it differently", kCure));
    }
  }
  return std::nullopt;
}

[[noreturn]] void no_such_model(Dialer& dialer, const std::string& name) {
  std::string known;
  for (const auto& [each, entries] : describe(dialer)) known += concat(known.empty() ? "" : ", ", each);
  fail(ErrorKind::bad_input, "the cluster has no model \"", name,
       "\" (it has: ", known.empty() ? "none" : known, "). An owner adds one with `tercet model share`.");
}

/// Party 0's account of a model on which all three agree.
v1::ModelEntry agreed_entry(Dialer& dialer, const std::string& name, bool with_card) {
  check_model_name(name);
  const std::map<std::string, Entries> models = describe(dialer, name, with_card ? 1 : 0);
  if (!models.contains(name)) no_such_model(dialer, name);
  if (const std::optional<Error> problem = disagreement(models.at(name))) {
    fail(*problem, "model \"", name, "\" cannot be used: ", problem->what());
  }
  return models.at(name)[0].value_or(v1::ModelEntry());
}

RemoteModel to_model(const v1::ModelEntry& entry, Protocol protocol, ModelCard card = {}) {
  const v1::ModelHeader& header = entry.header();
  RemoteModel model = {header.name(),          header.sharing(),     std::move(card), protocol,
                       model_identity(header), header.card_digest(), header.tag()};
  for (const LinkKind link : {LinkKind::metro, LinkKind::wan}) {
    if (entry.link() == link_name(link)) model.link = link;
  }
  return model;
}

BatchResult run_once(const Connections& connections, const RemoteModel& model, Task task,
                     const TokenBatch& batch, Metering metering) {
  const std::array<BatchShare, kParties> inputs = share_batch(batch);
  auto requests = requests_for<v1::RunRequest>(model.name, model.sharing, model.protocol);
  std::uint64_t own_bytes = 0;
  for (int party = 0; party < kParties; ++party) {
    v1::RunRequest& request = requests.at(party);
    request.set_task(std::string(task_name(task)));
    request.set_metering(static_cast<std::uint32_t>(metering));
    write_input(inputs.at(party), request);
    own_bytes += input_bytes(request.input());
  }

  const auto replies = ask_all<v1::RunReply>(connections, kRunMethod, requests, model.protocol);
  std::array<ResultShare, kParties> shares;
  for (int party = 0; party < kParties; ++party) {
    const v1::RunReply& reply = replies.at(party);
    shares.at(party) = {reply.bits(), reply.fraction(), {reply.words().begin(), reply.words().end()}};
    if (shares.at(party).words.size() !=
        result_copies(model.protocol) * batch.records * model.card.outputs_per_record(task, batch.tokens)) {
      fail(ErrorKind::cheating, "party ", party, " returned a result of the wrong size");
    }
    own_bytes += reply.words_size() * sizeof(std::uint64_t);
  }
  shares = compare_copies(std::move(shares), model.protocol);
  return {reconstruct(shares), total_traffic(replies, own_bytes), replies[0].prepared(),
          read_readings(replies)};
}

std::unique_ptr<Decoding> start_decoding(Dialer& dialer, const RemoteModel& model, const Prompt& prompt,
                                         Metering metering = Metering::off, std::span<const int> edges = {}) {
  check_prompt(model.card, prompt);
  // Each attempt has its own session and shares.
  return dialer.with_connections(model.protocol, [&](const Connections& connections) {
    return std::make_unique<Decoding>(connections, dialer.config(), model, prompt, metering, edges);
  });
}

}  // namespace

void Cluster::State::complain() const {
  const Cancellable even_after_a_stop(std::stop_token{});
  Calls calls(dial(), kComplainMethod, Protocol::aby3);
  const std::future<void> told = std::async(std::launch::async, [&] {
    calls.each([](int /*party*/, rpc::Call& call) { ask<v1::Empty>(call, v1::Empty()); });
  });
  told.wait_for(std::chrono::seconds(3));
  calls.cancel();
}

Cluster::Cluster(const std::filesystem::path& config)
    : state_(std::make_unique<State>(load_client_config(config))) {}

Cluster::Cluster(std::unique_ptr<State> state) : state_(std::move(state)) {}

Cluster::~Cluster() = default;

Cluster Cluster::until(Deadline deadline) const {
  return Cluster(std::make_unique<State>(*state_, deadline));
}

std::string Cluster::addresses() const {
  const auto& [first, second, third] = state_->config().parties;
  return concat(first.address.text(), ',', second.address.text(), ',', third.address.text());
}

std::vector<StoredModel> Cluster::list_models() const {
  std::vector<StoredModel> models;
  for (const auto& [name, entries] : describe(*state_)) {
    StoredModel& model = models.emplace_back(StoredModel{.name = name});
    for (const std::optional<v1::ModelEntry>& entry : entries) {
      if (!entry || !entry->problem().empty()) continue;
      model.architecture = entry->header().architecture();
      model.scheme = entry->header().scheme();
      model.protocols = read_protocols(entry->header());
      model.stored_bytes += entry->stored_bytes();
    }
    if (const std::optional<Error> problem = disagreement(entries)) model.problem = problem->what();
  }
  return models;
}

bool Cluster::has_model(const std::string& name) const {
  return describe(*state_).contains(name);
}

RemoteModel Cluster::open_model(const std::string& name, Protocol protocol) const {
  const v1::ModelEntry entry = agreed_entry(*state_, name, /*with_card=*/true);
  if (card_digest(entry.card()) != entry.header().card_digest()) {
    fail(ErrorKind::cheating, "party 0 gives a card for model \"", name, "\" that the others do not confirm");
  }
  return to_model(entry, protocol, card_from_json(entry.card()));
}

RemoteModel Cluster::identify_model(const std::string& name, Protocol protocol) const {
  return to_model(agreed_entry(*state_, name, /*with_card=*/false), protocol);
}

std::optional<Offer> Cluster::offer_of(const std::string& name) const {
  check_model_name(name);
  std::optional<Offer> offer;
  std::map<std::string, Entries> models = describe(*state_, name, kParties);
  for (const std::optional<v1::ModelEntry>& entry : models[name]) {
    if (!entry || !entry->problem().empty()) continue;
    const Offer own = {card_from_json(entry->card()).tasks, read_protocols(entry->header())};
    if (!offer) offer = own;
    // So no party can add a task or a protocol by claiming that the model has it.
    std::erase_if(offer->tasks, [&](Task each) { return std::ranges::count(own.tasks, each) == 0; });
    std::erase_if(offer->protocols,
                  [&](Protocol each) { return std::ranges::count(own.protocols, each) == 0; });
  }
  return offer;
}

std::uint64_t Cluster::share_model(const std::string& name, const Model& model,
                                   const std::function<void(std::uint64_t, std::uint64_t)>& progress,
                                   const std::vector<Protocol>& protocols, const UploadOptions& options) {
  for (const Protocol protocol : protocols) check_protocol_fits(model.card, protocol);
  return upload_model(*state_, name, model, protocols, progress, options);
}

void Cluster::remove_model(const std::string& name) {
  check_model_name(name);
  // Asking first also means that no party removes its share while another is known to be down.
  const bool exists = has_model(name);
  v1::RemoveRequest request;
  request.set_name(name);
  state_->with_connections([&](const Connections& connections) {
    ask_all<v1::RemoveReply>(connections, kRemoveMethod, std::array{request, request, request});
  });
  if (!exists) no_such_model(*state_, name);
}

BatchResult Cluster::run(const RemoteModel& model, Task task, const TokenBatch& batch,
                         Metering metering) const {
  check_batch(model.card, task, batch);
  // Each attempt has its own session and shares.
  const auto attempt = [&](const Connections& connections) {
    return run_once(connections, model, task, batch, metering);
  };
  return state_->watched(model.protocol, [&] { return state_->with_connections(model.protocol, attempt); });
}

SequenceCost Cluster::generate(const RemoteModel& model, const Prompt& prompt, const TokenSink& sink,
                               Metering metering, const Pacing& pacing) const {
  ensure(prompt.shape.task == Task::generate && prompt.shape.draft == 0,
         "generate() was given a prompt for another task");
  return state_->watched(model.protocol, [&] {
    return take_tokens(*start_decoding(*state_, model, prompt, metering, pacing.edges), model.card, prompt,
                       sink, pacing);
  });
}

SequenceCost Cluster::generate_in_steps(const RemoteModel& model, const Prompt& prompt, const StepSink& sink,
                                        const Pacing& pacing) const {
  ensure(prompt.shape.draft > 0, "generate_in_steps() was given a prompt without drafts");
  return state_->watched(model.protocol, [&] {
    return take_steps(*start_decoding(*state_, model, prompt), model.card, prompt, sink, pacing);
  });
}

SequenceCost Cluster::score(const RemoteModel& model, const Prompt& prompt, const LogitSink& sink) const {
  ensure(prompt.shape.task == Task::score, "score() was given a prompt for another task");
  return state_->watched(model.protocol, [&] {
    return take_logits(*start_decoding(*state_, model, prompt), model.card, prompt, sink);
  });
}

}  // namespace tercet
