#include "runtime/encode/exact_model.h"

#include <algorithm>

#include "core/error.h"
#include "models/model.h"
#include "privacy/exact/curator.h"
#include "protocols/meter/wrapped_engine.h"
#include "runtime/encode/shared_model.h"

namespace tercet {
namespace {

using exact::ExactEngine;
using exact::Number;

/// One request's engine, and its batch.
struct Request {
  Request(const ExactModel& model, exact::Scheme& scheme, const BatchShare& batch)
      : scheme(scheme),
        engine(scheme, model.weights, model.card.plan),
        words(take_input(scheme, batch.share, batch.words())),
        inputs(engine.input(words, batch.records, batch.tokens)) {
    inputs.pooled_from = batch.pooled_from;
  }

  /// A finished value as a record has it.
  Number kept(const Value& finished) {
    return to_ring(scheme, ExactEngine::content(finished), privacy::kReleaseRing);
  }

  exact::Scheme& scheme;
  ExactEngine engine;
  Number words;
  Inputs inputs;
};

}  // namespace

Number take_input(exact::Scheme& scheme, const ReplicatedShare& share, std::size_t size) {
  return scheme.input({expand(share[0], size), expand(share[1], size)});
}

ResultShare ExactModel::run(exact::Scheme& scheme, Task task, const BatchShare& batch, Meter* meter) const {
  Request request = [&] {
    const Meter::Operation operation(meter, "padding");
    return Request(*this, scheme, batch);
  }();
  WrappedEngine metered(request.engine, meter);
  return request.engine.deliver(forward(metered, card, task, request.inputs));
}

ResultShare ExactModel::noised(exact::Scheme& scheme, const privacy::ReleaseKeys& keys, Task task,
                               const BatchShare& batch, const privacy::ReleasePlan& plan) const {
  Request request(*this, scheme, batch);
  ExactEngine& engine = request.engine;
  privacy::ExactCurator curator(scheme, keys, plan);
  if (plan.query().statistic == privacy::Statistic::state) {
    const auto noise = [&](const Value& state) {
      return ExactEngine::wrap(state.shape(),
                               curator.cut(ExactEngine::content(state), engine.operand_ring()));
    };
    const Cut cut = {plan.query().layer, noise, engine.all_present(request.inputs.present.shape())};
    return engine.deliver(forward(engine, card, task, request.inputs, &cut));
  }

  const Number results = request.kept(forward(engine, card, task, request.inputs));
  const std::size_t width = plan.source().width;
  const std::size_t records = results.size() / width;
  std::vector<Number> parts;
  for (std::size_t first = 0; first < records; first += plan.records_at_once()) {
    const std::size_t count = std::min(plan.records_at_once(), records - first);
    parts.push_back(curator.sums({count, results.slice(first * width, count * width)}, count));
  }
  return curator.noised(scheme.ring().join(parts));
}

RecordShares ExactModel::contribute(exact::Scheme& scheme, const RecordLayout& layout,
                                    const BatchShare& batch) const {
  Request request(*this, scheme, batch);
  std::vector<Number> parts;
  for (const Value& result : record_results(request.engine, card, layout, request.inputs))
    parts.push_back(request.kept(result));
  const auto records = static_cast<std::size_t>(batch.records);
  if (layout.terms) {
    parts.push_back(request.words.slice(0, records * batch.tokens));
    parts.push_back(request.words.slice(request.words.size() - records, records));
  }

  // Transposed, the parts join into the columns of whole records.
  exact::Scheme& ring = scheme.ring();
  for (Number& part : parts)
    part = ring.gather(part, {{part.size() / records, 1}, {records, part.size() / records}});
  return scheme.keep(ring.gather(ring.join(parts), {{records, 1}, {record_words(card, layout), records}}),
                     privacy::kReleaseRing);
}

Number ExactModel::embed_query(exact::Scheme& scheme, const BatchShare& query) const {
  Request request(*this, scheme, query);
  return request.kept(forward(request.engine, card, Task::embed, request.inputs));
}

void check_protocol_fits(const ModelCard& card, Protocol protocol) {
  const std::string name = protocol == Protocol::bgw ? exact::too_wide_for_field(card.plan) : "";
  if (name.empty()) return;
  fail(ErrorKind::bad_input, "this model's ", name,
       " is too wide for the 61-bit field of bgw. Use replicated, which gives the same results.");
}

}  // namespace tercet
