#include "client/pipeline.h"

#include <algorithm>

#include "client/batching.h"
#include "client/checks.h"
#include "client/chunks.h"
#include "client/cost.h"
#include "client/scores.h"
#include "core/error.h"

namespace tercet {
namespace {

constexpr std::size_t kGroup = 256;

std::vector<std::vector<float>> split_outputs(const std::vector<float>& outputs, std::size_t records,
                                              std::size_t size) {
  ensure(outputs.size() == records * size, "a request gave ", outputs.size(), " numbers, not ",
         records * size);
  std::vector<std::vector<float>> parts;
  parts.reserve(records);
  for (const float* part = outputs.data(); parts.size() < records; part += size) {
    parts.emplace_back(part, part + size);
  }
  return parts;
}

std::vector<float> merge(const ModelCard& card, Task task, const Chunks& record, Chunks::Outputs outputs) {
  if (outputs.size() == 1) return outputs.front();
  if (task == Task::tag) return record.by_token(outputs, card.labels.size());
  // One logit is a relevance, and a document is as relevant as its best passage.
  if (task == Task::classify && card.labels.size() == 1) return std::ranges::max(outputs);
  std::vector<float> mean = record.mean(outputs);
  if (task == Task::embed && card.config.has_unit_embeddings()) normalise(mean);
  return mean;
}

/// Records whose windows are put in requests by length, and whose results are delivered together.
struct Group {
  std::size_t first = 0;
  std::vector<Chunks> records;
  std::vector<std::vector<Token>> windows;
  std::vector<std::vector<float>> outputs;  ///< For each window. Empty until it has run.

  void add(Chunks record) {
    for (std::size_t index = 0; index < record.count(); ++index) windows.push_back(record.window(index));
    outputs.resize(windows.size());
    records.push_back(std::move(record));
  }

  void deliver_finished(const ModelCard& card, Task task, const Pipeline::Deliver& deliver) const {
    Chunks::Outputs left = outputs;
    for (std::size_t place = 0; place < records.size(); ++place) {
      const Chunks::Outputs own = left.first(records[place].count());
      if (std::ranges::any_of(own, &std::vector<float>::empty)) return;
      deliver(first + place, records[place].tokens(), merge(card, task, records[place], own));
      left = left.subspan(own.size());
    }
  }
};

}  // namespace

Pipeline::Pipeline(std::unique_ptr<Runner> runner, Reporter reporter)
    : runner_(std::move(runner)), reporter_(std::move(reporter)), tokenizer_(card().tokenizer_files) {}

RecordEncoder Pipeline::encoder(const sdk::RunOptions& options) const {
  check_pad_to(card(), options.pad_to);
  check_batch_tokens(options.batch_tokens);
  if (options.truncate && options.chunk) fail(ErrorKind::bad_input, "give --truncate or --chunk, not both");
  return {card(),
          tokenizer_,
          named_prompt(card(), tokenizer_, options.prompt_name),
          options.pad_to.value_or(card().config.max_tokens),
          options.pad_to ? "--pad-to allows" : "the model takes",
          options.truncate,
          options.chunk};
}

sdk::Cost Pipeline::run(Task task, std::span<const sdk::Record> records, const sdk::RunOptions& options,
                        const Deliver& deliver) const {
  require_task(card(), task);
  const RecordEncoder record_encoder = encoder(options);
  // Tokenizing twice costs little, and keeps only a group's tokens in memory.
  record_encoder.check(records);
  if (records.empty()) return {};
  runner_->prepare();

  const BatchLimits limits = {card().config.max_tokens, options.pad_to, options.batch_tokens};
  sdk::Cost cost;
  sdk::Progress progress = {"running", 0, records.size(), sdk::Progress::Unit::records};
  reporter_.progress(progress);
  for (std::size_t first = 0; first < records.size();) {
    const Stopwatch stopwatch;
    Group group = {first};
    while (first < records.size() && group.windows.size() < kGroup)
      group.add(Chunks(record_encoder.encode(records, first++), record_encoder.limit));
    try {
      std::size_t done = 0;
      for (const Request& request : plan_requests(group.windows, limits)) {
        const BatchResult result = runner_->run(task, record_encoder.batch(group.windows, request));
        auto parts = split_outputs(result.outputs, request.records.size(),
                                   card().outputs_per_record(task, request.tokens));
        for (std::size_t part = 0; part < parts.size(); ++part)
          group.outputs[request.records[part]].swap(parts[part]);
        add_request(cost, result.traffic);
        done += parts.size();
        progress.done = group.first + group.records.size() * done / group.windows.size();
        reporter_.progress(progress);
      }
    } catch (const Error&) {
      group.deliver_finished(card(), task, deliver);
      throw;
    }
    cost.seconds += stopwatch.seconds();
    group.deliver_finished(card(), task, deliver);
  }
  return cost;
}

}  // namespace tercet
