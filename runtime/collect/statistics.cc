#include "runtime/collect/statistics.h"

#include <algorithm>

#include "core/error.h"
#include "privacy/exact/curator.h"
#include "privacy/masked/curator.h"
#include "runtime/encode/shared_model_state.h"

namespace tercet {
namespace {

using privacy::Statistic;

/// Fills in the columns of stored records that a statistic reads.
template <class Records, class Columns>
Records read_records(const StoredRecords& stored, const privacy::ReleasePlan& plan, std::size_t count,
                     const Columns& columns) {
  const RecordParts parts = record_parts(stored.card, stored.layout);
  const std::size_t ids = parts.logits + parts.embedding;
  const Statistic statistic = plan.query().statistic;
  if (statistic == Statistic::terms) {
    return {.count = count, .ids = columns(ids, parts.ids, 0), .lengths = columns(ids + parts.ids, 1, 0)};
  }
  const privacy::Source& source = plan.source();
  return {count,
          columns(statistic == Statistic::labels ? 0 : parts.logits, source.width, source.format.fraction)};
}

/// Gives `use` a few records at a time.
void for_each_run(const StoredRecords& stored, const privacy::ReleasePlan& plan,
                  const std::function<void(const RecordShares&, std::size_t count)>& use) {
  for (std::size_t first = 0; first < stored.count; first += plan.records_at_once()) {
    const std::size_t count = std::min(plan.records_at_once(), stored.count - first);
    const RecordShares shares = stored.read(first, count);
    ensure(shares[0].size() == count * record_words(stored.card, stored.layout),
           "stored records have the wrong size");
    use(shares, count);
  }
}

ResultShare summarise_masked(masked::Session& session, const PairKeys& keys, const StoredRecords& stored,
                             const privacy::ReleasePlan& plan, const QueryText& text) {
  const masked::Local local = session.local();
  privacy::MaskedCurator curator(session, keys, plan);
  const masked::Terms direction =
      text.model ? text.model->embed_query(session, text.tokens) : masked::Terms{};
  masked::Terms total;
  for_each_run(stored, plan, [&](const RecordShares& shares, std::size_t count) {
    // A party's first component is its additive term.
    const Buffer rows = local.device().upload_words(shares[0]);
    auto some = read_records<privacy::Records>(
        stored, plan, count, [&](std::size_t start, std::size_t size, int fraction) {
          return local.gather(
              masked::Terms{rows.slice(start, rows.size() - start), masked::kFullRing, fraction},
              {{count, rows.size() / count}, {size, 1}});
        });
    some.query = direction;
    const masked::Terms sums = curator.sums(some, 1);
    total = total.size() == 0 ? sums : local.add(total, sums);
  });
  return curator.noised(total);
}

ResultShare summarise_exact(exact::Scheme& scheme, const privacy::ReleaseKeys& keys,
                            const StoredRecords& stored, const privacy::ReleasePlan& plan,
                            const QueryText& text) {
  exact::Scheme& ring = scheme.ring();
  privacy::ExactCurator curator(scheme, keys, plan);
  const exact::Number direction =
      text.model ? text.model->exact().embed_query(scheme, text.tokens) : exact::Number{};
  exact::Number total;
  for_each_run(stored, plan, [&](const RecordShares& shares, std::size_t count) {
    const exact::Number rows = {scheme.input(shares).parts, privacy::kReleaseRing};
    auto some = read_records<
        privacy::ExactRecords>(stored, plan, count, [&](std::size_t start, std::size_t size, int) {
      return ring.gather(rows.slice(start, rows.size() - start), {{count, rows.size() / count}, {size, 1}});
    });
    some.query = direction;
    const exact::Number sums = curator.sums(some, 1);
    total = total.size() == 0 ? sums : ring.add(total, sums);
  });
  return curator.noised(total);
}

}  // namespace

privacy::Computation summarise(StoredRecords records, const privacy::Query& query, const Device& device,
                               QueryText text, Protocol protocol) {
  auto& model = text.model;
  const auto plan =
      std::make_shared<const privacy::ReleasePlan>(plan_release(records.card, records.layout, query));
  if (records.count == 0) fail(ErrorKind::bad_input, "the collection has no records");
  if (records.count > privacy::kMostRecords)
    fail(ErrorKind::bad_input, "a release reads at most ", privacy::kMostRecords, " records");
  const bool attends = query.statistic == Statistic::attention;
  if (attends && (!model || card_to_json(model->card()) != card_to_json(records.card)))
    fail(ErrorKind::bad_input,
         "attention needs the model that the collection was made with, to embed its query");

  const std::string request =
      concat(plan->fingerprint(), " of ", records.count, " in ", record_words(records.card, records.layout));
  if (!attends) model.reset();
  if (attends && text.tokens.records != 1) fail(ErrorKind::bad_input, "attention has one query");
  ensure(!model || model->protocol() == protocol, "a query was to be embedded under another protocol");
  const Agenda agenda =
      model ? model->agenda(request, text.tokens) : Agenda{request_under(protocol, request)};
  const auto run = [plan, &device, protocol, text = std::move(text), stored = std::move(records)](
                       Peers& peers, const privacy::ReleaseKeys& keys) {
    const std::unique_ptr<Device> queue = (text.model ? text.model->device() : device).fork();
    if (protocol == Protocol::masked) {
      masked::Session session(peers, *queue, keys);
      return summarise_masked(session, keys, stored, *plan, text);
    }
    exact::Programs programs;
    return summarise_exact(*exact::make_scheme(protocol, peers, *queue, keys, programs), keys, stored, *plan,
                           text);
  };
  return {agenda, plan->charge(), run};
}

}  // namespace tercet
