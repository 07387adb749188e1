#include "party/collection/service.h"

#include <algorithm>
#include <set>
#include <utility>

#include "api/privacy_wire.h"
#include "party/access/disk_share.h"
#include "party/access/ownership.h"
#include "party/collection/addition.h"
#include "party/collection/agreement.h"
#include "party/collection/answers.h"
#include "party/collection/resharing.h"
#include "party/collection/snapshot.h"
#include "party/serve/bounded_request.h"
#include "privacy/release.h"
#include "runtime/collect/statistics.h"

namespace tercet::collection {
namespace {

/// Throws `refused` if the party has no such model.
v1::ModelEntry find_model(Catalogue& catalogue, const std::string& name, bool with_card) {
  check_model_name(name);
  v1::DescribeRequest request;
  request.set_name(name);
  request.set_with_card(with_card);
  v1::DescribeReply reply = catalogue.describe(request);
  if (reply.models().empty()) {
    fail(Reason::no_model, "it has no model \"", name, "\". Share it with `tercet model share`.");
  }
  ensure(reply.models(0).problem().empty(), reply.models(0).problem());
  return std::move(*reply.mutable_models(0));
}

void check_subject(const Settings& collection, const std::string& subject) {
  const bool capped = collection.layout.records_per_subject != 0;
  if (capped == subject.empty()) {
    fail(ErrorKind::bad_input, collection.title(),
         capped ? " makes its promise for subjects, so every record needs one. Give --subject-column."
                : " was made without a cap for subjects, so its records have none. Leave the subjects out.");
  }
  if (capped) check_label(subject, "a subject");
}

std::vector<Record> read_names(const v1::AddRequest& request, const Settings& collection,
                               const std::string& contributor) {
  const int tokens = collection.layout.tokens;
  const v1::RunRequest& batch = request.batch();
  if (batch.tokens() != tokens) {
    fail(ErrorKind::bad_input, "every record of ", collection.title(), " must be padded to ", tokens,
         " tokens, so that the parties cannot see its length");
  }
  if (batch.records() < 1 || batch.records() > kMaxBatchTokens / tokens ||
      batch.records() != request.names_size()) {
    fail(ErrorKind::bad_input, "a request to ", collection.title(), " must have from 1 to ",
         kMaxBatchTokens / tokens, " records, and an id for each");
  }
  std::vector<Record> records;
  std::set<std::string_view> ids;
  for (const v1::RecordName& name : request.names()) {
    check_stored_id(name.id());
    check_subject(collection, name.subject());
    if (!ids.insert(naming_part(name.id())).second) {
      fail(ErrorKind::bad_input, "two records have the id \"", name.id(), "\". Give each its own.");
    }
    records.push_back({name.id(), name.subject(), contributor});
  }
  return records;
}

/// Enough for anyone's `cluster status` to tell whether the parties are in step, with no name and no count.
void describe_health(Store& store, const Settings& collection, v1::CollectionEntry& entry) {
  const auto hashed = [&](const std::string& text) {
    return to_hex(Sha256().add("health ").add(collection.id).add(text).finish());
  };
  entry.set_name(hashed(""));
  if (const std::string revision = store.revision(collection); !revision.empty())
    entry.set_revision(hashed(revision));
  entry.set_records_missing(store.missing(collection) == 0 ? 0 : 1);
}

/// A list as one text, whatever its items hold.
std::string framed(const auto& items) {
  std::string text = concat(items.size(), ' ');
  for (const std::string& item : items) text.append(std::to_string(item.size())).append(":").append(item);
  return text;
}

/// A query that was not sent as shares is public.
BatchShare query_text(const v1::ReleaseRequest& request, const ModelCard& card, int party) {
  if (request.has_text()) return read_input(request.text());
  const TokenBatch text = one_record(read_query(request.query()).query_ids);
  check_batch(card, Task::embed, text);
  return public_batch(text, party);
}

/// A request id stands for these, so a stored answer serves only the protocol that it was made under.
Digest parameters_of(const privacy::Query& query, bool is_shared, Protocol protocol) {
  const std::string more = protocol_suffix(protocol) + (is_shared ? " of a shared query" : "");
  return more.empty() ? query.digest() : Sha256().add(query.digest()).add(more).finish();
}

}  // namespace

std::vector<MethodHandler> Service::methods() {
  return {{&kCreateCollectionMethod, std::bind_front(&Service::create, this)},
          {&kDescribeCollectionsMethod, std::bind_front(&Service::describe, this)},
          {&kDeleteCollectionMethod, std::bind_front(&Service::erase, this)},
          {&kGetIdKeysMethod, std::bind_front(&Service::get_id_keys, this)},
          {&kAddRecordsMethod, std::bind_front(&Service::add, this)},
          {&kRemoveRecordsMethod, std::bind_front(&Service::withdraw, this)},
          {&kReleaseMethod, std::bind_front(&Service::release, this)},
          {&kSearchMethod, std::bind_front(&Service::search, this)}};
}

Settings Service::open(JointCall& joint, const v1::CollectionCall& target, std::string_view request) {
  check_name(target.name(), "collection");
  const std::vector<Settings> found = store_.find(target.name());
  if (found.empty() || found[0].id != target.id()) {
    fail(ErrorKind::refused, "it no longer has the collection \"", target.name(),
         "\" that the request names. See `tercet collection list`.");
  }
  joint.confirm(concat("collections 2 ", target.id(), ' ', request));
  if (!joint.all_say(found[0].fingerprint())) {
    fail(ErrorKind::cheating, "the parties hold different settings for ", found[0].title());
  }
  return found[0];
}

void Service::allow_protocol(const JointCall& joint, const Settings& collection) const {
  if (is_weaker(joint.protocol(), collection.protocol)) {
    fail(ErrorKind::refused, collection.title(), " was made under ", protocol_name(collection.protocol),
         ", and takes nothing under the weaker ", protocol_name(joint.protocol()), ". Use option `protocol` ",
         protocol_name(collection.protocol), ".");
  }
  context_.policies.allow_protocol(collection.model, joint.protocol());
}

std::shared_ptr<const SharedModel> Service::model_of(JointCall& joint, const Settings& collection) {
  const v1::ModelHeader header = find_model(context_.catalogue, collection.model, false).header();
  if (context_.access.find(thing_of(collection)).model_identity().empty())
    pin_by_card(context_, collection, store_.card(collection),
                find_model(context_.catalogue, collection.model, true));
  require_model_of(context_, collection, header);
  if (!joint.all_say(header.sharing())) {
    fail(Reason::other_sharing, "the parties hold different sharings of model \"", collection.model,
         "\". Share it again with `tercet model share`.");
  }
  return context_.catalogue.get(collection.model, header.sharing(), joint.protocol());
}

void Service::create(rpc::ServerCall& call) {
  const auto request = read_request<v1::CreateRequest>(call);
  const v1::CollectionCall& target = request.call();
  context_.serve_jointly(call, target.protocol(), target.session(), [&](JointCall& joint) {
    check_name(target.name(), "collection");
    const v1::ModelEntry model = find_model(context_.catalogue, request.settings().model(), true);
    // Records and spending belong to the id, so an owner who chose it could give old ones a new budget.
    const Settings collection = {.name = target.name(),
                                 .id = draw_id(joint),
                                 .model = model.header().name(),
                                 .card_digest = model.header().card_digest(),
                                 .budget = read_promise(request.settings().budget()),
                                 .layout = read_layout(request.settings()),
                                 .protocol = joint.protocol(),
                                 .searcher = request.settings().searchable() ? identity_of(call) : ""};
    allow_collecting(context_, call, collection.model);
    allow_search(collection);
    allow_protocol(joint, collection);
    require_shared_for(model.header(), collection.protocol);
    privacy::check_promise(collection.budget);
    check_layout(card_from_json(model.card()), collection.layout);
    joint.confirm("create " + collection.fingerprint());

    const CollectionLock locked(joint, store_, collection.name);
    const std::string old_id = store_.id_of(collection.name);
    if (joint.all_say(old_id) && !old_id.empty()) {
      fail(ErrorKind::bad_input, "there is a ", collection.title(),
           " already. Choose another name, or delete it with `tercet collection delete`.");
    }
    // What an interrupted creation left is replaced. Records are not: two parties' shares still hold them.
    if (!joint.all_say(std::to_string(store_.count(old_id))) || store_.count(old_id) != 0) {
      fail(ErrorKind::refused, "only some parties have a ", collection.title(), ", and it has records. ",
           "Rebuild a lost party with `tercet cluster recover`, or delete it with `tercet collection "
           "delete`.");
    }
    allow_erasing(context_, call, joint, store_, collection.name);
    if (!old_id.empty()) {
      context_.ledger.forget_answers(account_name(old_id));
      store_.erase(collection.name);
      context_.access.erase(Thing::collection(collection.name, old_id));
    }
    require_room(context_, store_, client_of(call), model.card().size());
    record_collection(context_, call, collection, model.header());
    store_.create(collection, model.card());
  });
  call.write({});
  context_.log_deed(call, "created collection ", target.name(), " with model ", request.settings().model());
}

void Service::describe(rpc::ServerCall& call) {
  const auto request = read_request<v1::DescribeRequest>(call);
  if (!request.name().empty()) check_name(request.name(), "collection");
  v1::CollectionsReply reply;
  reply.set_damage(store_.damage() + context_.access.loss());
  for (const Settings& collection :
       reply.damage().empty() ? store_.find(request.name()) : std::vector<Settings>()) {
    if (!may_see(context_, call, store_, collection)) {
      if (!request.name().empty()) refuse_sight(call, thing_of(collection));
      describe_health(store_, collection, *reply.add_unseen());
      continue;
    }
    v1::CollectionEntry& entry = *reply.add_collections();
    write_settings(collection, entry);
    if (request.with_card()) entry.set_card(store_.card(collection));
    entry.set_records(store_.count(collection.id));
    entry.set_revision(store_.revision(collection));
    entry.set_records_missing(store_.missing(collection));
    *entry.mutable_spending() = to_message(context_.ledger.spending(account_name(collection.id)));
  }
  call.write(rpc::encode(reply));
}

void Service::erase(rpc::ServerCall& call) {
  const auto target = read_request<v1::CollectionCall>(call);
  v1::RemoveReply reply;
  context_.serve_jointly(call, target.protocol(), target.session(), [&](JointCall& joint) {
    check_name(target.name(), "collection");
    joint.confirm("delete " + target.name());
    const CollectionLock locked(joint, store_, target.name());
    allow_erasing(context_, call, joint, store_, target.name());
    const std::string id = store_.id_of(target.name());
    if (id.empty()) return;
    // The answers go first, since nothing would name their account after a crash between the two.
    store_.reserve().lend_to([&] { context_.ledger.forget_answers(account_name(id)); });
    store_.erase(target.name());
    store_.reserve().lend_to([&] { context_.access.erase(Thing::collection(target.name(), id)); });
    reply.set_existed(true);
  });
  call.write(rpc::encode(reply));
  if (reply.existed()) context_.log_deed(call, "deleted collection ", target.name());
}

void Service::add(rpc::ServerCall& call) {
  const auto request = read_request<v1::AddRequest>(call);
  const v1::CollectionCall& target = request.call();
  const CallTimer timer;
  v1::AddReply reply;
  context_.serve_jointly(call, target.protocol(), target.session(), [&](JointCall& joint) {
    Admission::Ticket ticket(joint.place());
    std::vector<std::string> names;
    for (const v1::RecordName& name : request.names()) names.insert(names.end(), {name.id(), name.subject()});
    const Settings collection = open(joint, target, "add " + framed(names));
    context_.access.require(call, thing_of(collection), kAddRight);
    allow_protocol(joint, collection);
    const auto contribute = [&](const BatchShare& part) {
      const std::shared_ptr<const SharedModel> model = model_of(joint, collection);
      require_room(context_, store_, context_.access.find(thing_of(collection)).creator(),
                   2 * sizeof(std::uint64_t) * part.records * record_words(model->card(), collection.layout));
      if (joint.leads()) ticket.wait_for_turn([&] { joint.check(); });
      RecordShares shares =
          model->contribute(joint.peers(), concat(joint.id(), '/', collection.id), collection.layout, part);
      ticket.end_turn();
      return shares;
    };
    std::vector<Record> records = read_names(request, collection, identity_of(call));
    for (const Outcome outcome : add_records(
             joint, store_, {collection, std::move(records), read_input(request.batch()), contribute})) {
      reply.add_outcomes(static_cast<v1::AddReply::Outcome>(outcome));
    }
    write_traffic(joint.peers().traffic(), reply);
  });
  call.write(rpc::encode(reply));
  context_.log_deed(call, "added ", std::ranges::count(reply.outcomes(), v1::AddReply::ADDED), " of ",
                    reply.outcomes_size(), " records to collection ", target.name(), timer.text());
}

void Service::withdraw(rpc::ServerCall& call) {
  const auto request = read_request<v1::WithdrawRequest>(call);
  const v1::CollectionCall& target = request.call();
  v1::WithdrawReply reply;
  context_.serve_jointly(call, target.protocol(), target.session(), [&](JointCall& joint) {
    if (std::cmp_greater(std::max(request.ids_size(), request.subjects_size()), kMostWithdrawn)) {
      fail(ErrorKind::bad_input, "a withdrawal may name up to ", kMostWithdrawn,
           " ids and as many subjects. Send less at a time.");
    }
    const std::set<std::string> ids(request.ids().begin(), request.ids().end());
    const std::set<std::string> subjects(request.subjects().begin(), request.subjects().end());
    const Settings collection = open(joint, target, "remove " + framed(ids) + framed(subjects));
    for (const std::string& id : ids) check_stored_id(id);
    for (const std::string& subject : subjects) {
      check_label(subject, "a subject");
      check_subject(collection, subject);
    }

    const CollectionLock locked(joint, store_, collection);
    const bool manages = context_.access.manages(call, thing_of(collection));
    std::set<std::int64_t> rows;
    const auto choose = [&](std::int64_t row, const Record& record) {
      const bool allowed = manages || record.contributor == identity_of(call);
      if (allowed && rows.insert(row).second) reply.add_ids(record.id);
    };
    store_.reading([&] {
      for (const std::string& id : ids) {
        joint.check();
        store_.each_with_id(collection, id, choose);
      }
      for (const std::string& subject : subjects) {
        joint.check();
        store_.each_of_subject(collection, subject, choose);
      }
    });
    withdraw_together(joint, store_, collection, std::vector(rows.begin(), rows.end()));
  });
  call.write(rpc::encode(reply));
  context_.log_deed(call, "removed ", reply.ids_size(), " records from collection ", target.name());
}

void Service::release(rpc::ServerCall& call) {
  const auto request = read_request<v1::ReleaseRequest>(call);
  const v1::CollectionCall& target = request.call();
  const CallTimer timer;
  v1::NoisedReply reply;
  context_.serve_jointly(call, target.protocol(), target.session(), [&](JointCall& joint) {
    Admission::Ticket ticket(joint.place());
    if (!request.request_id().empty()) check_label(request.request_id(), "the request id");
    const privacy::Query query = read_query(request.query());
    const Digest parameters = parameters_of(query, request.has_text(), joint.protocol());
    const Settings collection =
        open(joint, target, concat("release ", to_hex(parameters), ' ', request.request_id()));
    context_.access.require(call, thing_of(collection), kReleaseRight);
    allow_protocol(joint, collection);
    StoredRecords records = {card_from_json(store_.card(collection)), collection.layout};
    const std::size_t words = record_words(records.card, records.layout);
    plan_release(records.card, records.layout, query);  // A bad query does not wait for the account.

    const bool is_drawn = request.request_id().starts_with("drawn-");
    std::optional<CollectionLock> turn;
    Snapshot snapshot;
    records.read = [&](std::size_t first, std::size_t count) {
      ensure(first + count <= snapshot.rows.size(), "a release read past its last record");
      return store_.read(collection, std::span(snapshot.rows).subspan(first, count), words);
    };
    const auto check = [&] { joint.check(); };
    const auto prepare = [&] {
      const bool embeds = query.statistic == privacy::Statistic::attention;
      QueryText text =
          embeds ? QueryText{model_of(joint, collection), query_text(request, records.card, context_.party)}
                 : QueryText{};
      // The answers of drawn ids have a small room of their own, so a full collection can still release.
      if (!request.request_id().empty() && !is_drawn)
        require_room(context_, store_, context_.access.find(thing_of(collection)).creator(), 0);
      if (joint.leads()) ticket.wait_for_turn(check);
      turn.emplace(joint, store_, collection);
      snapshot = take_snapshot(joint, store_, collection, collection.layout.records_per_subject);
      records.count = snapshot.rows.size();
      if (records.count == 0) {
        fail(ErrorKind::bad_input, collection.title(),
             " has no records, so nothing was charged. Add some with `tercet collection add`.");
      }
      privacy::Computation computation =
          summarise(std::move(records), query, context_.device, std::move(text), joint.protocol());
      const auto count = [&, cap = collection.layout.records_per_subject, charge = computation.charge] {
        return noised_count(joint, context_.device, snapshot, cap, charge);
      };
      return privacy::Prepared{std::move(computation), snapshot.rows.size(), snapshot.digest, count};
    };
    Answers answers(joint, store_, collection);
    privacy::Account account = {.ledger = &context_.ledger,
                                .name = account_name(collection.id),
                                .budget = collection.budget,
                                .title = collection.title(),
                                .shelf = &answers};
    // Clients draw such ids for their own retries, which must leave room for those that analysts choose.
    account.overflows = is_drawn;
    if (account.overflows) account.most_stored_bytes /= 2;
    privacy::Released released = privacy::release(
        joint.peers(),
        {.session = joint.id(),
         .account = account,
         .request_id = request.request_id(),
         .parameters = parameters,
         .prepare = prepare,
         .check = check,
         .outlast_caller = [&] { joint.outlast_caller(); },
         .on_copied = [&](std::size_t entries) { context_.log_copied(entries, collection.title()); },
         .protocol = joint.protocol()});
    if (released.repeated) pad_afresh(joint, released.share);
    // The bytes follow from the exact count.
    reply = to_reply(released, snapshot.fewest == snapshot.most ? joint.peers().traffic() : Traffic());
  });
  call.write(rpc::encode(reply));
  context_.log_deed(call, reply.repeated() ? "fetched the stored " : "released the ",
                    request.query().statistic(), " of ", reply.records(), " records of collection ",
                    target.name(), " at epsilon ", request.query().promise().epsilon(), timer.text());
}

}  // namespace tercet::collection
