#include "client/encode/pipeline.h"

#include <algorithm>

#include "client/checks.h"
#include "client/cost.h"
#include "client/encode/batching.h"
#include "client/encode/chunks.h"
#include "client/encode/scores.h"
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

/// Records whose windows are put in requests by length.
class Group {
 public:
  using Finished = std::function<void(std::size_t place, const Chunks& record, Chunks::Outputs outputs)>;

  void add(Chunks record) {
    for (std::size_t index = 0; index < record.count(); ++index) {
      windows_.push_back(record.window(index));
      owners_.push_back(members_.size());
    }
    members_.push_back({outputs_.size(), record.count(), std::move(record)});
    outputs_.resize(windows_.size());
  }

  [[nodiscard]] std::size_t size() const { return members_.size(); }
  [[nodiscard]] std::span<const std::vector<Token>> windows() const { return windows_; }

  /// Runs the windows of each long record close together, so that few records are ever half done.
  void gather(std::vector<Request>& requests) const {
    std::ranges::stable_sort(requests, {}, [&](const Request& request) -> std::optional<std::size_t> {
      for (const std::size_t window : request.records) {
        if (members_[owners_[window]].record.count() > 1) return window;
      }
      return std::nullopt;
    });
  }

  void keep(const Request& request, std::vector<std::vector<float>> parts) {
    for (std::size_t part = 0; part < parts.size(); ++part) {
      outputs_[request.records[part]].swap(parts[part]);
      --members_[owners_[request.records[part]]].missing;
    }
  }

  /// Gives each finished record once. `in_order` holds back those that follow an unfinished one.
  void deliver(bool in_order, const Finished& finished) {
    for (std::size_t place = 0; place < size(); ++place) {
      Member& member = members_[place];
      if (member.missing > 0 && in_order) return;
      if (member.missing > 0 || std::exchange(member.is_delivered, true)) continue;
      finished(place, member.record,
               Chunks::Outputs(outputs_).subspan(member.first_window, member.record.count()));
    }
  }

 private:
  struct Member {
    std::size_t first_window = 0;
    std::size_t missing = 0;
    Chunks record;
    bool is_delivered = false;
  };

  std::vector<Member> members_;
  std::vector<std::vector<Token>> windows_;
  std::vector<std::size_t> owners_;          ///< For each window,
  std::vector<std::vector<float>> outputs_;  ///< as these are.
};

}  // namespace

Pipeline::Pipeline(std::unique_ptr<Runner> runner, Reporter reporter)
    : runner_(std::move(runner)), reporter_(std::move(reporter)), tokenizer_(card().tokenizer_files) {}

RecordEncoder Pipeline::encoder(const sdk::RunOptions& options) const {
  check_pad_to(card(), options.pad_to);
  check_batch_tokens(options.batch_tokens);
  if (options.truncate && options.chunk)
    fail(ErrorKind::bad_input, "give option `truncate` or option `chunk`, not both");
  return {card(),
          tokenizer_,
          named_prompt(card(), tokenizer_, options.prompt_name),
          options.pad_to.value_or(card().config.max_tokens),
          options.pad_to ? "option `pad_to` allows" : "the model takes",
          options.truncate,
          options.chunk};
}

sdk::Cost Pipeline::run(Task task, std::span<const sdk::Record> records, const sdk::RunOptions& options,
                        const Deliver& deliver) const {
  require_task(card(), task);
  const RecordEncoder record_encoder = encoder(options);
  // Tokenizing twice costs little, and keeps only a group's tokens in memory.
  record_encoder.check(records, reporter_);
  if (records.empty()) return {};
  runner_->prepare();

  const BatchLimits limits = {card().config.max_tokens, options.pad_to, options.batch_tokens};
  sdk::Cost cost;
  sdk::Progress progress = {"running", 0, records.size(), sdk::Progress::Unit::records};
  reporter_.progress(progress);
  for (std::size_t first = 0; first < records.size();) {
    Group group;
    while (first + group.size() < records.size() && group.windows().size() < kGroup)
      group.add(Chunks(record_encoder.encode(records, first + group.size()), record_encoder.limit));
    std::vector<Request> requests = plan_requests(group.windows(), limits);
    if (!options.in_order) group.gather(requests);
    std::size_t done = 0;
    for (const Request& request : requests) {
      const Stopwatch stopwatch;
      const BatchResult result = runner_->run(task, record_encoder.batch(group.windows(), request));
      add_request(cost, result.traffic);
      cost.seconds += stopwatch.seconds();
      group.keep(request, split_outputs(result.outputs, request.records.size(),
                                        card().outputs_per_record(task, request.tokens)));
      group.deliver(options.in_order, [&](std::size_t place, const Chunks& record, Chunks::Outputs outputs) {
        deliver(first + place, record.tokens(), merge(card(), task, record, outputs));
      });
      done += request.records.size();
      progress.done = first + group.size() * done / group.windows().size();
      reporter_.progress(progress);
    }
    first += group.size();
  }
  return cost;
}

}  // namespace tercet
