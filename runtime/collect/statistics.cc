#include "runtime/collect/statistics.h"

#include <optional>

#include "core/error.h"
#include "privacy/curator.h"
#include "runtime/collect/pieces.h"
#include "runtime/encode/requests.h"

namespace tercet {
namespace {

using privacy::Statistic;

/// The columns that a statistic reads, of the `count` records in `shares`.
privacy::RecordColumns read_columns(BackendRun& run, const StoredRecords& stored,
                                    const privacy::ReleasePlan& plan, const RecordShares& shares,
                                    std::size_t count) {
  const std::size_t width = record_words(stored.card, stored.layout);
  ensure(shares[0].size() == count * width, "stored records have the wrong size");
  const SharedWords rows = run.stored(shares);
  const auto columns = [&](std::size_t start, std::size_t size) {
    return run.gather(run.slice(rows, start, rows.size() - start), {{count, width}, {size, 1}});
  };
  const RecordParts parts = record_parts(stored.card, stored.layout);
  const std::size_t ids = parts.logits + parts.embedding;
  const Statistic statistic = plan.query().statistic;
  if (statistic == Statistic::terms)
    return {.count = count, .ids = columns(ids, parts.ids), .lengths = columns(ids + parts.ids, 1)};
  return {count, columns(statistic == Statistic::labels ? 0 : parts.logits, plan.source().width)};
}

ResultShare noised_sums(BackendRun& run, const privacy::ReleaseKeys& keys, const StoredRecords& stored,
                        const privacy::ReleasePlan& plan, const QueryText& text) {
  const std::unique_ptr<privacy::Curator> curator = privacy::make_curator(run, keys, plan);
  const SharedWords query =
      text.model ? kept_result(run, text.model->card(), Task::embed, text.tokens) : SharedWords{};
  std::optional<SharedWords> total;
  each_piece(stored, plan.records_at_once(), [&](const RecordShares& piece, std::size_t count) {
    privacy::RecordColumns some = read_columns(run, stored, plan, piece, count);
    some.query = query;
    const SharedWords sums = curator->sums(some, 1);
    total = total ? run.add(*total, sums, {}) : sums;
  });
  return curator->noised(total.value_or(SharedWords{}));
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
      model ? model->agenda(request, Task::embed, text.tokens) : Agenda{request_under(protocol, request)};
  const auto run = [plan, &device, protocol, text = std::move(text), stored = std::move(records)](
                       Peers& peers, const privacy::ReleaseKeys& keys) {
    const std::unique_ptr<LoadedModel> no_model = backend_of(protocol).load({});
    const LoadedModel& loaded = text.model ? text.model->loaded() : *no_model;
    const Device& home = text.model ? text.model->device() : device;
    return noised_sums(*loaded.open({&peers, home.fork(), keys}), keys, stored, *plan, text);
  };
  return {agenda, plan->charge(), run};
}

}  // namespace tercet
