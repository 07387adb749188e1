// The call that searches a collection.

#include "runtime/collect/search.h"

#include <algorithm>

#include "api/privacy_wire.h"
#include "party/access/ownership.h"
#include "party/collection/agreement.h"
#include "party/collection/service.h"
#include "party/collection/snapshot.h"
#include "party/serve/bounded_request.h"

namespace tercet::collection {
namespace {

/// Puts the rows in the order of their ids, which says nothing of subjects. Returns those ids, a line each.
std::string order_by_id(Store& store, const Settings& collection, std::vector<std::int64_t>& rows) {
  std::ranges::sort(rows);
  std::vector<std::pair<std::string, std::int64_t>> listed;
  // This listing needs only an index. One in order of id would read a page of every record.
  store.each_record(collection, [&](std::int64_t row, const Record& record) {
    if (std::ranges::binary_search(rows, row)) listed.emplace_back(record.id, row);
  });
  std::ranges::sort(listed);
  rows.clear();
  std::string ids;
  for (const auto& [id, row] : listed) {
    rows.push_back(row);
    ids.append(id).push_back('\n');
  }
  return ids;
}

}  // namespace

bool Service::may_search(const rpc::ServerCall& call, const Settings& collection) const {
  const bool has_a_role =
      has_role(call, kOwnerRole) || has_role(call, kAnalystRole) || has_role(call, kClientRole);
  return collection.layout.searchable && has_a_role &&
         (has_role(call, kAdminRole) ||
          context_.access.allows(client_of(call), thing_of(collection), kSearchRight));
}

void Service::allow_search(const Settings& collection) const {
  if (!collection.layout.searchable || !context_.policies.find(collection.model)) return;
  fail(ErrorKind::refused, "the policy of model \"", collection.model,
       "\" allows only noised results, and a search has no noise. Lift it with `tercet model policy`, or use "
       "another model.");
}

void Service::search(rpc::ServerCall& call) {
  const auto request = read_request<v1::SearchRequest>(call);
  const v1::CollectionCall& target = request.call();
  const CallTimer timer;
  v1::SearchReply reply;
  std::size_t searched = 0;
  context_.serve_jointly(call, target.protocol(), target.session(), [&](JointCall& joint) {
    Admission::Ticket ticket(joint.place());
    const Settings collection = open(joint, target, concat("search ", request.matches()));
    check_search(collection.layout, request.matches());
    context_.access.require(call, thing_of(collection), kSearchRight);
    allow_protocol(joint, collection);
    allow_search(collection);
    if (request.query().records() != 1) fail(ErrorKind::bad_input, "a search has one query");

    const std::shared_ptr<const SharedModel> model = model_of(joint, collection);
    if (joint.leads()) ticket.wait_for_turn([&] { joint.check(); });
    const std::string context = concat(joint.id(), '/', collection.id);
    const RecordShares query = model->contribute(joint.peers(), context, query_layout(collection.layout),
                                                 read_input(request.query()));

    const CollectionLock locked(joint, store_, collection);
    Snapshot snapshot = take_snapshot(joint, store_, collection, /*cap=*/0);
    std::string ids = order_by_id(store_, collection, snapshot.rows);
    searched = snapshot.rows.size();
    const std::size_t words = record_words(model->card(), collection.layout);
    const auto read = [&](std::size_t first, std::size_t count) {
      return store_.read(collection, std::span(snapshot.rows).subspan(first, count), words);
    };
    const std::string agreed = concat(context, ' ', snapshot.digest);
    const ResultShare matches =
        searched == 0
            ? ResultShare()
            : tercet::search({joint.peers(), model->device(), joint.protocol(), agreed},
                             {model->card(), collection.layout, searched, read}, query, request.matches());
    *reply.mutable_result() = to_reply(matches, joint.peers().traffic());
    reply.set_ids_digest(to_hex(Sha256().add(ids).finish()));
    if (joint.leads()) reply.set_ids(std::move(ids));
  });
  call.write(rpc::encode(reply));
  context_.log_deed(call, "searched ", searched, " records of collection ", target.name(), " for the best ",
                    request.matches(), timer.text());
}

}  // namespace tercet::collection
