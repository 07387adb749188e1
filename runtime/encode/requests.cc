#include "runtime/encode/requests.h"

#include "models/graph/forward.h"
#include "privacy/curator.h"
#include "protocols/meter/wrapped_engine.h"

namespace tercet {
namespace {

Inputs inputs_of(BackendRun& run, const SharedWords& words, const BatchShare& batch) {
  Inputs inputs = run.batch(words, batch.records, batch.tokens);
  inputs.pooled_from = batch.pooled_from;
  return inputs;
}

ResultShare noise_each(BackendRun& run, privacy::Curator& curator, const privacy::ReleasePlan& plan,
                       const SharedWords& results) {
  const std::size_t width = plan.source().width;
  const std::size_t records = results.size() / width;
  std::vector<SharedWords> parts;
  for (std::size_t first = 0; first < records; first += plan.records_at_once()) {
    const std::size_t count = std::min(plan.records_at_once(), records - first);
    parts.push_back(curator.sums({count, run.slice(results, first * width, count * width)}, count));
  }
  return curator.noised(run.join(parts));
}

}  // namespace

Inputs take_batch(BackendRun& run, const BatchShare& batch) {
  return inputs_of(run, run.input(batch.share, batch.words()), batch);
}

ResultShare run_encoder(BackendRun& run, const ModelCard& card, Task task, const BatchShare& batch,
                        Meter* meter) {
  return run_encoder(
      run, card, task, [&] { return take_batch(run, batch); }, meter);
}

ResultShare run_encoder(BackendRun& run, const ModelCard& card, Task task,
                        const std::function<Inputs()>& input, Meter* meter) {
  WrappedEngine metered(run.engine(), meter);
  const auto inputs = [&] {
    const Meter::Operation operation(meter, "padding");
    return input();
  };
  ResultShare result;
  run.in_bulk([&] { result = run.deliver(forward(metered, card, task, inputs())); });
  return result;
}

SharedWords kept_result(BackendRun& run, const ModelCard& card, Task task, const BatchShare& batch) {
  return run.keep(forward(run.engine(), card, task, take_batch(run, batch)));
}

ResultShare run_noised(BackendRun& run, const ModelCard& card, Task task, const BatchShare& batch,
                       const privacy::ReleaseKeys& keys, const privacy::ReleasePlan& plan) {
  const std::unique_ptr<privacy::Curator> curator = privacy::make_curator(run, keys, plan);
  const auto with_cut = [&] {
    const Inputs inputs = take_batch(run, batch);
    const Cut cut = {plan.query().layer, [&](const Value& state) { return curator->cut(state); },
                     run.all_present(inputs.present.shape())};
    return run.deliver(forward(run.engine(), card, task, inputs, &cut));
  };
  ResultShare share;
  run.in_bulk([&] {
    share = plan.query().statistic == privacy::Statistic::state
                ? with_cut()
                : noise_each(run, *curator, plan, kept_result(run, card, task, batch));
  });
  return share;
}

RecordShares make_records(BackendRun& run, const ProtocolTraits& traits, const ModelCard& card,
                          const RecordLayout& layout, const BatchShare& batch) {
  const SharedWords words = run.input(batch.share, batch.words());
  std::vector<SharedWords> parts;
  // Terms alone need no padding mask, but version 1 of the exact backends derives one.
  if (layout.labels || layout.embedding || traits.is_exact) {
    for (const Value& result : record_results(run.engine(), card, layout, inputs_of(run, words, batch)))
      parts.push_back(run.keep(result));
  }
  const auto records = static_cast<std::size_t>(batch.records);
  if (layout.terms) {
    parts.push_back(run.slice(words, 0, records * batch.tokens));
    parts.push_back(run.slice(words, words.size() - records, records));
  }

  // Transposed, the parts join into the columns of whole records.
  for (SharedWords& part : parts)
    part = run.gather(part, {{part.size() / records, 1}, {records, part.size() / records}});
  return run.store(run.gather(run.join(parts), {{records, 1}, {record_words(card, layout), records}}));
}

}  // namespace tercet
