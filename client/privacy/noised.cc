// Noised requests, and the policies that demand them.

#include "client/privacy/noised.h"

#include <algorithm>
#include <numeric>

#include "api/privacy_wire.h"
#include "client/checks.h"
#include "client/encode/record_encoder.h"
#include "client/encode/scores.h"
#include "client/model_state.h"
#include "client/privacy/privacy_terms.h"
#include "client/trios/budgets.h"
#include "core/error.h"

namespace tercet::sdk {
namespace {

privacy::Query make_query(const ModelCard& card, Task task, const Noise& noise, const Reporter& reporter) {
  privacy::Query query = {.promise = checked_promise(noise.promise, reporter, !noise.randomised_response)};
  if (!noise.randomised_response && !noise.cut_layer) {
    query.clipping = make_clipping(noise.clipping, card, task, std::nullopt);
    return query;
  }
  const char* way = noise.cut_layer ? "--cut-layer" : "a randomised response";
  Clipping rest = noise.clipping;
  rest.clip.reset();
  if (is_chosen(rest) || (noise.cut_layer && noise.randomised_response)) {
    fail(ErrorKind::bad_input, way,
         " goes with no other kind of noise, and takes neither option `keep` nor option `profile`");
  }
  if (noise.randomised_response && task != Task::classify) {
    fail(ErrorKind::bad_input, "a randomised response is a label, so it is for classify alone");
  }
  if (noise.cut_layer && (*noise.cut_layer < 0 || *noise.cut_layer >= card.config.layers)) {
    fail(ErrorKind::bad_input, "--cut-layer must be from 0 to ", card.config.layers - 1,
         ", this model's last layer");
  }
  if (noise.clipping.clip) reporter.notice(concat("option `clip` has no effect with ", way));
  query.statistic = noise.cut_layer ? privacy::Statistic::state : privacy::Statistic::label;
  query.layer = noise.cut_layer.value_or(0);
  return query;
}

/// The parties check one request at a time, and so would let a job that is too large spend all that is left.
void require_budget(const std::string& model, const PolicyStatus& status, const privacy::Charge& each,
                    std::size_t records, const std::function<std::size_t()>& count_pending) {
  if (!status.policy || !status.policy->budget) return;
  const privacy::Promise& total = *status.policy->budget;
  const privacy::Charge after = status.spending.charge + each * static_cast<double>(records);
  if (privacy::within(after, total)) return;
  const std::size_t unpaid = records - count_pending();
  if (unpaid == 0 || privacy::within(status.spending.charge + each * static_cast<double>(unpaid), total))
    return;
  fail(ErrorKind::refused, "these ", records, " records would take your spending on model \"", model,
       "\" to epsilon ", privacy::spent_epsilon(after, total.delta), ", and its policy's budget is ",
       total.epsilon, ". Nothing was spent. Send fewer records, or use a smaller option `epsilon`.");
}

Noised to_result(const ModelCard& card, Task task, std::span<const double> values, const Privacy& privacy) {
  Noised result = {.privacy = privacy};
  if (privacy.truth) {
    result.label = card.labels.at(static_cast<std::size_t>(values.front()));
    return result;
  }
  result.values.assign(values.begin(), values.end());
  if (task == Task::classify) {
    const std::size_t best = std::max_element(values.begin(), values.end()) - values.begin();
    result.label = card.labels.at(best);
    result.score = to_scores(std::vector<float>(values.begin(), values.end()), card.scoring)[best];
  }
  return result;
}

/// How many of the last `written` records were in a request that an earlier run left with only some of its
/// results written. Only the same request again gets its answer.
std::size_t count_torn(NoisedJob& job, const RecordEncoder& encoder, std::size_t capacity,
                       const std::vector<Record>& records, std::span<const std::size_t> left,
                       std::span<const std::size_t> written) {
  const std::size_t most = std::min(written.size(), capacity - 1);
  if (most == 0 || !job.home()) return 0;
  std::vector<std::size_t> rows(written.end() - static_cast<std::ptrdiff_t>(most), written.end());
  std::ranges::copy(left.first(std::min(left.size(), capacity)), std::back_inserter(rows));
  std::vector<std::vector<Token>> encoded;
  encoded.reserve(rows.size());
  for (const std::size_t row : rows) encoded.push_back(encoder.encode(records, row));
  for (std::size_t first = 0; first < most; ++first) {
    Request request = {encoder.limit, std::vector<std::size_t>(std::min(capacity, rows.size() - first))};
    std::iota(request.records.begin(), request.records.end(), first);
    if (job.is_pending(encoder.batch(encoded, request),
                       std::span(rows).subspan(first, request.records.size())))
      return most - first;
  }
  return 0;
}

Cost run_noised(const Model& model, Task task, const std::vector<Record>& records, const Noise& noise,
                const Sink<Noised>& sink, const RunOptions& options) {
  std::vector<std::size_t> all(records.size());
  std::iota(all.begin(), all.end(), 0);
  return resume_noised(model, task, records, all, {}, noise, sink, options);
}

tercet::Policy checked_policy(const Policy& policy, const Reporter& reporter) {
  const privacy::Promise floor = checked_promise(policy.floor, reporter);
  if (!policy.budget) fail(ErrorKind::bad_input, kFloorNeedsBudget);
  return {floor, checked_promise(*policy.budget, reporter)};
}

/// That of the trios that have the model, or else of all.
PolicyStatus common_policy(const Internals::ClientState& client, const std::string& name) {
  Trios& trios = client.trios();
  std::vector<PolicyStatus> statuses(trios.size());
  TrioSet holders;
  trios.each(trios.all(), [&](Attempt& attempt) {
    statuses[attempt.trio] = attempt.cluster.policy(name, client.protocol());
    if (attempt.cluster.has_model(name)) holders.push_back(attempt.trio);
  });
  if (holders.empty()) {
    client.reporter.notice(concat("no model is shared as \"", name, "\" yet"));
    holders = trios.all();
  }
  PolicyStatus common = statuses[holders[0]];
  for (const std::size_t trio : holders) {
    const PolicyStatus& status = statuses[trio];
    if (status.policy != common.policy || status.weakest_protocol != common.weakest_protocol) {
      fail(ErrorKind::bad_input, "model \"", name, "\" has one policy at ", trios.file(holders[0]),
           " and another at ", trios.file(trio), ". Give one --cluster to see each.");
    }
    if (status.spending.releases > common.spending.releases) common = status;
  }
  return common;
}

}  // namespace

Cost resume_noised(const Model& model, Task task, const std::vector<Record>& records,
                   std::span<const std::size_t> left, std::span<const std::size_t> written,
                   const Noise& noise, const Sink<Noised>& sink, const RunOptions& options) {
  const Pipeline& pipeline = Internals::of(model);
  const ModelCard& card = pipeline.card();
  require_task(card, task);
  check_pad_to(card, options.pad_to);
  check_batch_tokens(options.batch_tokens);
  refuse_chunks(options, "noise");
  const privacy::Query query = make_query(card, task, noise, pipeline.reporter());
  const RecordEncoder encoder = {card,
                                 pipeline.tokenizer(),
                                 named_prompt(card, pipeline.tokenizer(), options.prompt_name),
                                 options.pad_to.value_or(default_fixed_length(card)),
                                 "a noised request's one length (option `pad_to`) allows",
                                 options.truncate};
  encoder.check(records, pipeline.reporter());
  if (left.empty()) return {};

  ServedModel& served = pipeline.runner().served();
  const privacy::ReleasePlan plan = plan_release(served.card(), task, encoder.limit, query);
  NoisedJob job(served, task, query);
  const std::size_t torn =
      count_torn(job, encoder, encoder.capacity(options.batch_tokens), records, left, written);
  std::vector<std::size_t> rows(written.end() - static_cast<std::ptrdiff_t>(torn), written.end());
  rows.insert(rows.end(), left.begin(), left.end());
  std::vector<Record> some;
  if (!written.empty())
    std::ranges::transform(rows, std::back_inserter(some), [&](std::size_t row) { return records[row]; });
  const std::vector<Record>& sent = written.empty() ? records : some;
  const auto rows_of = [&](std::size_t first, const TokenBatch& batch) {
    return std::span(rows).subspan(first, batch.lengths.size());
  };

  const std::size_t size = noise.randomised_response ? 1 : card.outputs_per_record(task, encoder.limit);
  if (const std::optional<BudgetHome>& home = job.home(); home && sent.size() > 1) {
    require_budget(served.name(), home->status, plan.charge(), sent.size(), [&] {
      std::size_t pending = 0;
      std::size_t requests = 0;
      encoder.send_padded(sent, options.batch_tokens, Reporter({}),
                          [&](std::size_t first, const TokenBatch& batch) {
                            if (job.is_pending(batch, rows_of(first, batch))) {
                              pending += batch.lengths.size();
                              ++requests;
                            }
                            return Traffic();
                          });
      // The newest answer is always kept. Among others, each that is made again pushes out the next.
      return requests == 1 || job.can_keep(requests, pending * size) ? pending : 0;
    });
  }

  const auto send = [&](std::size_t first, const TokenBatch& batch) {
    const NoisedResult result = job.run(batch, rows_of(first, batch));
    const std::span<const double> values = result.answer.values;
    ensure(values.size() == batch.lengths.size() * size, "a noised request gave ", values.size(), " numbers");
    const Privacy privacy = describe_privacy(query, result.answer);
    for (std::size_t place = first == 0 ? torn : 0; place < batch.lengths.size(); ++place) {
      sink(first + place - torn, to_result(card, task, values.subspan(place * size, size), privacy));
    }
    return result.traffic;
  };
  const Cost cost = encoder.send_padded(sent, options.batch_tokens, pipeline.reporter(), send);
  job.finish();
  return cost;
}

Cost classify_noised(const Model& model, const std::vector<Record>& records, const Noise& noise,
                     const Sink<Noised>& sink, const RunOptions& options) {
  return run_noised(model, Task::classify, records, noise, sink, options);
}

Cost embed_noised(const Model& model, const std::vector<Record>& records, const Noise& noise,
                  const Sink<Noised>& sink, const RunOptions& options) {
  return run_noised(model, Task::embed, records, noise, sink, options);
}

void set_policy(const Client& client, const std::string& model, const std::optional<Policy>& policy) {
  const Internals::ClientState& state = Internals::of(client);
  std::optional<tercet::Policy> checked;
  if (policy) checked = checked_policy(*policy, state.reporter);
  const std::string name = state.name_at_parties(model, policy.has_value());
  Trios& trios = state.trios();
  check_one_budget(trios, checked);
  trios.each(trios.all(), [&](Attempt& attempt) {
    Cluster& cluster = attempt.cluster;
    if (policy && cluster.has_model(name)) require_encoder(cluster.open_model(name).card, "a policy");
    cluster.set_policy(name, checked);
  });
}

void set_weakest_protocol(const Client& client, const std::string& model, Protocol protocol) {
  const Internals::ClientState& state = Internals::of(client);
  const tercet::Protocol weakest = from_sdk(protocol);
  const std::string name = state.name_at_parties(model);
  Trios& trios = state.trios();
  trios.each(trios.all(), [&](Attempt& attempt) { attempt.cluster.set_weakest_protocol(name, weakest); });
  if (!state.is_remote()) return;
  for (const ModelEntry& each : client.list_models()) {
    const auto is_refused = [&](Protocol shared) { return is_weaker(from_sdk(shared), weakest); };
    if (each.name != name || !std::ranges::all_of(each.protocols, is_refused)) continue;
    state.reporter.notice(
        concat("nobody can run \"", name, '"', trios.size() > 1 ? " at " + each.cluster : "",
               " until it is shared again with option `protocol` ", protocol_name(protocol)));
  }
}

PolicyInfo get_policy(const Client& client, const std::string& model) {
  const Internals::ClientState& state = Internals::of(client);
  const std::string name = state.name_at_parties(model);
  const PolicyStatus status = common_policy(state, name);
  PolicyInfo info = {.weakest_protocol = to_sdk(status.weakest_protocol)};
  if (!status.policy) return info;
  Policy policy = {.floor = {status.policy->floor.epsilon, status.policy->floor.delta}};
  if (status.policy->budget) {
    const Budget budget = describe_budget(*status.policy->budget, status.spending);
    policy.budget = budget.total;
    info.budget = budget;
  } else {
    state.reporter.notice(
        "this policy has no budget, so it allows no request. Set it again with --budget-epsilon E.");
  }
  info.policy = policy;
  return info;
}

ShareReport share_with_policy(const Client& client, const std::string& checkpoint, const std::string& name,
                              const Policy& policy, const ShareOptions& options) {
  const Internals::ClientState& state = Internals::of(client);
  return state.share(checkpoint, name, options, checked_policy(policy, state.reporter));
}

}  // namespace tercet::sdk
