// Making collections, and adding and withdrawing their records.

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "api/privacy_wire.h"
#include "api/wire.h"
#include "client/checks.h"
#include "client/encode/record_encoder.h"
#include "client/local/local_models.h"
#include "client/privacy/collection_state.h"
#include "client/privacy/consent.h"
#include "client/privacy/privacy_terms.h"
#include "core/error.h"

namespace tercet::sdk {
namespace {

RecordLayout choose_layout(const ModelCard& card, const CollectionOptions& options) {
  require_encoder(card, "a collection");
  const auto wants = [&](Statistic statistic) {
    return std::count(options.statistics.begin(), options.statistics.end(), statistic) > 0;
  };
  const bool all = options.statistics.empty();
  const RecordLayout layout = {
      .tokens = options.tokens.value_or(default_fixed_length(card)),
      .labels = all ? card.offers(Task::classify) && card.labels.size() > 1 : wants(Statistic::labels),
      .embedding = options.searchable ||
                   (all ? card.offers(Task::embed) : wants(Statistic::mean) || wants(Statistic::attention)),
      .terms = wants(Statistic::terms),
      .records_per_subject = options.max_per_subject.value_or(0),
      .searchable = options.searchable};
  if (all && !layout.labels && !layout.embedding) {
    fail(
        ErrorKind::bad_input,
        "this model gives neither labels nor an embedding. To count tokens, give option `statistics` terms.");
  }
  if (options.max_per_subject &&
      (layout.records_per_subject < 1 || layout.records_per_subject > privacy::kMostRecordsPerSubject)) {
    fail(ErrorKind::bad_input, "option `max_per_subject` must be from 1 to ",
         privacy::kMostRecordsPerSubject);
  }
  // Below the tokens that the tokenizer adds, and one of the text, no record could ever be added.
  const int least = static_cast<int>(Tokenizer(card.tokenizer_files).encode("").size()) + 1;
  if (layout.tokens < least || layout.tokens > card.config.max_tokens) {
    fail(ErrorKind::bad_input, "option `tokens` must be from ", least, " to ", card.config.max_tokens,
         " for this model");
  }
  check_layout(card, layout);
  return layout;
}

CollectionInfo describe(const RemoteCollection& collection, const std::string& cluster) {
  const CollectionSettings& settings = collection.settings;
  CollectionOptions options = {.tokens = settings.layout.tokens, .searchable = settings.layout.searchable};
  if (settings.layout.labels) options.statistics.push_back(Statistic::labels);
  if (settings.layout.embedding) options.statistics.push_back(Statistic::mean);
  if (settings.layout.terms) options.statistics.push_back(Statistic::terms);
  if (settings.layout.embedding) options.statistics.push_back(Statistic::attention);
  if (settings.layout.records_per_subject > 0) options.max_per_subject = settings.layout.records_per_subject;
  CollectionInfo info = {settings.name, collection.id, settings.model, options, collection.records};
  info.problem = collection.problem;
  info.cluster = cluster;
  info.searcher = collection.searcher;
  info.protocol = to_sdk(settings.protocol);
  if (settings.budget.epsilon > 0) info.budget = describe_budget(settings.budget, collection.spending);
  return info;
}

void check_contribution(const CollectionSettings& collection, const Contribution& each) {
  if (each.id.empty()) fail(ErrorKind::bad_input, "its id is empty. Give every record an id of its own.");
  check_label(each.id, "its id");
  if (!each.subject.empty()) check_label(each.subject, "its subject");
  if (collection.layout.records_per_subject > 0 && each.subject.empty()) {
    fail(ErrorKind::bad_input, "it has no subject, and collection \"", collection.name,
         "\" caps the records of each. Name every record's subject, with --subject-column or --subject.");
  }
  if (collection.layout.records_per_subject == 0 && !each.subject.empty()) {
    fail(
        ErrorKind::bad_input, "it has a subject, but collection \"", collection.name,
        "\" makes its promise for records, not subjects. Leave the subjects out, or create a collection with "
        "option `max_per_subject` N.");
  }
}

/// Checks each of some records in turn, but for its text.
class NameCheck {
 public:
  explicit NameCheck(const CollectionSettings& collection) : collection_(collection) {}

  void operator()(const Contribution& each, const std::string& name) {
    check_contribution(collection_, each);
    if (const auto [first, is_new] = names_.emplace(each.id, name); !is_new) {
      fail(ErrorKind::bad_input, "its id \"", each.id, "\" is also that of ", first->second,
           ". Give every record an id of its own.");
    }
  }

 private:
  const CollectionSettings& collection_;
  std::unordered_map<std::string, std::string> names_;
};

void check_contributions(const CollectionSettings& collection, const std::vector<Contribution>& contributions,
                         const std::vector<Record>& records) {
  NameCheck check(collection);
  for (std::size_t index = 0; index < records.size(); ++index) {
    try {
      check(contributions[index], record_name(records, index));
    } catch (const Error& error) {
      fail(error, record_name(records, index), ": ", error.what());
    }
  }
}

Added to_added(tercet::Added added) {
  return std::array{Added::added, Added::present, Added::taken, Added::subject_full, Added::conflict}.at(
      static_cast<std::size_t>(added));
}

}  // namespace

void Collection::State::prepare_model() {
  const std::lock_guard lock(preparing);
  Parties& parties = *Internals::of(client).parties;
  if (parties.is_local() && !is_prepared)
    restore_local_model(parties, remote.settings.model, remote.protocol, reporter());
  is_prepared = true;
}

RecordEncoder Collection::State::encoder(const RunOptions& options) const {
  if (options.prompt_name)
    fail(ErrorKind::bad_input, "a collection chooses its own prompt. Leave `prompt_name` out.");
  const RecordLayout& layout = remote.settings.layout;
  const TextPrompt prompt =
      layout.searchable ? document_prompt(remote.card, tokenizer) : named_prompt(remote.card, tokenizer);
  return {remote.card, tokenizer, prompt, layout.tokens, "this collection takes", options.truncate};
}

std::function<void(const Contribution&)> contribution_check(const Collection& collection,
                                                            const RunOptions& options) {
  const auto& state = Internals::state_of(collection);
  return [encoder = state.encoder(options),
          check_names = NameCheck(state.remote.settings)](const Contribution& each) mutable {
    static_cast<void>(encoder.encode(each.record));
    check_names(each, each.record.name);
  };
}

Collection Collection::create(const Client& client, const std::string& name, const std::string& model,
                              const Promise& budget, const CollectionOptions& options) {
  const Internals::ClientState& state = Internals::of(client);
  CollectionSettings settings = {
      .name = name, .budget = checked_promise(budget, state.reporter), .protocol = state.protocol()};
  const std::unique_ptr<Runner> runner = state.make_runner(model);
  settings.layout = choose_layout(runner->card(), options);
  settings.model = runner->served().name();
  if (!state.is_remote()) remember_checkpoint(*state.parties, settings.model, model, state.reporter);
  auto made = std::make_shared<State>(client, create_collection(state.trios(), settings));
  made->is_own = true;
  return Collection(std::move(made));
}

Collection Collection::open(const Client& client, const std::string& name) {
  return Collection(std::make_shared<State>(client, open_collection(Internals::of(client).trios(), name)));
}

CollectionInfo Collection::info() const {
  Trios& trios = state_->trios();
  const RemoteCollection now = trios.ask({state_->home}, [&](Attempt& attempt) {
    return attempt.cluster.open_collection(state_->remote.settings.name);
  });
  if (now.id != state_->remote.id) {
    fail(ErrorKind::bad_input, "collection \"", now.settings.name,
         "\" was deleted and made again. Open it anew.");
  }
  return describe(now, trios.file(state_->home));
}

Cost Collection::add(const std::vector<Contribution>& records, const Sink<Added>& sink,
                     const RunOptions& options, const Consent& consent) const {
  const RemoteCollection& collection = state_->remote;
  if (!records.empty() && std::ranges::all_of(records, &std::string::empty, &Contribution::id)) {
    std::vector<Contribution> named = records;
    std::vector<std::string> ids = derive_ids(records);
    for (std::size_t index = 0; index < ids.size(); ++index) named[index].id = std::move(ids[index]);
    return add(named, sink, options, consent);
  }
  const int tokens = collection.settings.layout.tokens;
  check_batch_tokens(options.batch_tokens);
  refuse_chunks(options, "a collection");
  if (options.pad_to.value_or(tokens) != tokens) {
    fail(ErrorKind::bad_input, "this collection pads every record to ", tokens,
         " tokens. Leave `pad_to` out.");
  }
  std::vector<Record> texts;
  texts.reserve(records.size());
  for (const Contribution& each : records) texts.push_back(each.record);
  check_contributions(collection.settings, records, texts);
  const RecordEncoder encoder = state_->encoder(options);
  encoder.check(texts, state_->reporter());
  if (records.empty()) return {};
  const auto [epsilon, delta] = collection.settings.budget;
  require_consent(state_->client, collection, state_->is_own ? Consent{epsilon, delta, true, true} : consent);
  state_->prepare_model();
  const RecordNames naming = state_->names(/*create=*/true);

  const auto send = [&](std::size_t first, const TokenBatch& batch) {
    std::vector<RecordName> names;
    for (const Contribution& each : std::span(records).subspan(first, batch.records))
      names.push_back(naming.to_add(each));
    const AddResult result = add_records(state_->trios(), *state_, batch, names);
    for (std::size_t place = 0; place < names.size(); ++place)
      sink(first + place, to_added(result.records.at(place)));
    return result.traffic;
  };
  return encoder.send_padded(texts, options.batch_tokens, state_->reporter(), send);
}

std::vector<std::string> Collection::derive_ids(const std::vector<Contribution>& records) const {
  return state_->names(/*create=*/true).derive(records);
}

std::vector<std::string> Collection::remove(const std::vector<std::string>& ids,
                                            const std::vector<std::string>& subjects,
                                            const RemoveOptions& options) const {
  const State& state = *state_;
  const CollectionSettings& settings = state.remote.settings;
  if (!subjects.empty() && settings.layout.records_per_subject == 0) {
    fail(ErrorKind::bad_input, "the records of collection \"", settings.name,
         "\" have no subjects. Withdraw them by id.");
  }
  for (const std::string& id : ids) is_keyed(id) ? check_stored_id(id) : check_label(id, "an id");
  std::vector<std::string> names;
  for (const std::string& subject : subjects) {
    check_label(subject, "a subject");
    names.push_back(composed(subject));
  }
  const RecordNames naming = state.names(/*create=*/false);
  const std::vector<std::string> stored = naming.to_remove(ids, options.all_contributors);
  if (stored.empty() && names.empty()) return {};
  std::multiset<std::string> removed;
  for (const std::string& id : remove_records(state.trios(), state, stored, names))
    removed.insert(naming.reveal(id));
  return {removed.begin(), removed.end()};
}

std::vector<CollectionInfo> list_collections(const Client& client) {
  std::vector<CollectionInfo> collections;
  Trios& trios = Internals::of(client).trios();
  trios.each(trios.all(), [&](Attempt& attempt) {
    for (const RemoteCollection& each : attempt.cluster.list_collections())
      collections.push_back(describe(each, trios.file(attempt.trio)));
  });
  return collections;
}

void delete_collection(const Client& client, const std::string& name) {
  tercet::delete_collection(Internals::of(client).trios(), name);
}

std::string random_id() {
  return tercet::random_id();
}

}  // namespace tercet::sdk
