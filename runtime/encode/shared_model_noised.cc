// What a shared model does for the privacy layer.

#include <algorithm>

#include "privacy/masked/curator.h"
#include "protocols/masked/masked_engine.h"
#include "runtime/collect/search.h"
#include "runtime/encode/shared_model_state.h"

namespace tercet {
namespace {

ResultShare run_with_cut(masked::MaskedEngine& engine, privacy::MaskedCurator& curator, const ModelCard& card,
                         Task task, const Inputs& inputs, int layer) {
  const auto noise = [&](const Value& state) {
    return masked::MaskedEngine::replace(state,
                                         [&](const masked::Operand& rows) { return curator.cut(rows); });
  };
  const Cut cut = {layer, noise, engine.all_present(inputs.present.shape())};
  return engine.deliver(forward(engine, card, task, inputs, &cut));
}

ResultShare noise_each(masked::Local local, privacy::MaskedCurator& curator, const privacy::ReleasePlan& plan,
                       const masked::Terms& results) {
  const std::size_t width = plan.source().width;
  const std::size_t records = results.size() / width;
  std::vector<masked::Terms> parts;
  for (std::size_t first = 0; first < records; first += plan.records_at_once()) {
    const std::size_t count = std::min(plan.records_at_once(), records - first);
    masked::Terms some = results;
    some.words = results.words.slice(first * width, count * width);
    parts.push_back(curator.sums({count, some}, count));
  }
  return curator.noised(local.join(parts));
}

}  // namespace

privacy::Computation SharedModel::noised(Task task, BatchShare batch, const privacy::Query& query) const {
  check_request(card(), task, batch.records, batch.tokens, batch.pooled_from);
  const auto plan =
      std::make_shared<const privacy::ReleasePlan>(plan_release(card(), task, batch.tokens, query));
  const Agenda agenda =
      state_->agenda(concat(plan->fingerprint(), " ", task_name(task), " ", batch.shape()), batch.share);
  const privacy::Charge charge = plan->charge() * batch.records;

  const auto run = [this, plan, task, batch = std::move(batch)](Peers& peers,
                                                                const privacy::ReleaseKeys& keys) {
    const std::unique_ptr<Device> device = state_->device->fork();
    if (state_->exact)
      return state_->exact->noised(*state_->scheme(peers, *device, keys), keys, task, batch, *plan);
    masked::Session session(peers, *device, keys, state_->link);
    masked::MaskedEngine engine(session, state_->weights, card().plan);
    privacy::MaskedCurator curator(session, keys, *plan);
    ResultShare share;
    session.in_bulk([&] {
      const Inputs inputs = engine.input(batch);
      share = plan->query().statistic == privacy::Statistic::state
                  ? run_with_cut(engine, curator, card(), task, inputs, plan->query().layer)
                  : noise_each(session.local(), curator, *plan,
                               engine.keep(forward(engine, card(), task, inputs)));
    });
    return share;
  };
  return {agenda, charge, run};
}

RecordShares SharedModel::contribute(Peers& peers, std::string_view context, const RecordLayout& layout,
                                     const BatchShare& batch) const {
  check_layout(card(), layout);
  if (layout.searchable) {
    RecordLayout plain = layout;
    plain.searchable = false;
    return with_directions({peers, device(), protocol(), context}, card(), plain,
                           contribute(peers, context, plain, batch));
  }
  check_request(card(), card().tasks.front(), batch.records, batch.tokens, batch.pooled_from);
  if (batch.tokens != layout.tokens)
    fail(ErrorKind::bad_input, "this collection's records are padded to ", layout.tokens, " tokens, not ",
         batch.tokens);
  const std::string request = concat("contribute 1 ", layout.labels, layout.embedding, layout.terms, " ",
                                     batch.shape(), " ", context);
  const std::unique_ptr<Device> device = state_->device->fork();
  const PairKeys keys = agree_on_keys(peers, state_->agenda(request, batch.share));
  if (state_->exact) return state_->exact->contribute(*state_->scheme(peers, *device, keys), layout, batch);
  masked::Session session(peers, *device, keys, state_->link);
  masked::MaskedEngine engine(session, state_->weights, card().plan);

  std::vector<masked::Terms> parts;
  if (layout.labels || layout.embedding) {
    for (const Value& result : record_results(engine, card(), layout, engine.input(batch)))
      parts.push_back(engine.keep(result));
  }
  const auto records = static_cast<std::size_t>(batch.records);
  if (layout.terms) {
    const Buffer words = expand(*device, batch.share, batch.words())[0];
    parts.push_back({words.slice(0, records * batch.tokens), masked::kFullRing});
    parts.push_back({words.slice(words.size() - records, records), masked::kFullRing});
  }

  // Transposed, the parts join into the columns of whole records.
  const masked::Local local = session.local();
  for (masked::Terms& part : parts) {
    const std::size_t width = part.size() / records;
    part = local.gather(part, {{width, 1}, {records, width}});
    part.fraction = 0;
  }
  return session.replicate(
      local.gather(local.join(parts), {{records, 1}, {record_words(card(), layout), records}}));
}

masked::Terms SharedModel::embed_query(masked::Session& session, const BatchShare& query) const {
  masked::MaskedEngine engine(session, state_->weights, card().plan);
  return engine.keep(forward(engine, card(), Task::embed, engine.input(query)));
}

Agenda SharedModel::agenda(std::string_view request, const BatchShare& query) const {
  return state_->agenda(request, Task::embed, query);
}

}  // namespace tercet
