#include "tools/bench/model/generation.h"

#include <algorithm>
#include <random>

#include "client/checks.h"
#include "client/cost.h"
#include "client/encode/scores.h"
#include "client/together.h"
#include "core/error.h"
#include "runtime/encode/clear_model.h"

namespace tercet {
namespace {

constexpr double kNearTie = 0.1;
constexpr int kMostRequests = 256;  // Each has a thread.

struct TimedReply {
  std::vector<std::int32_t> ids;
  double first_seconds = 0;  ///< Until its first token,
  double last_seconds = 0;   ///< and its last.
  SequenceCost cost;
};

std::vector<TimedReply> run_once(const std::vector<Prompt>& prompts, const GenerateCall& generate) {
  std::vector<TimedReply> replies(prompts.size());
  const Stopwatch stopwatch;
  run_together(prompts.size(), [&](std::size_t index) {
    TimedReply& reply = replies[index];
    reply.cost = generate(prompts[index], [&](std::int32_t id) {
      reply.last_seconds = stopwatch.seconds();
      if (reply.ids.empty()) reply.first_seconds = reply.last_seconds;
      reply.ids.push_back(id);
      return true;
    });
    ensure(std::ssize(reply.ids) == prompts[index].shape.new_tokens, "a reply broke off");
  });
  return replies;
}

/// The reply for which `key` is largest.
template <class Key>
const TimedReply& largest(const std::vector<TimedReply>& replies, Key key) {
  return *std::max_element(
      replies.begin(), replies.end(),
      [&](const TimedReply& left, const TimedReply& right) { return key(left) < key(right); });
}

void add_run(std::vector<TimedRun>& whole, std::vector<TimedRun>& per_token,
             const std::vector<TimedReply>& replies) {
  const SequenceCost& costliest = largest(replies, [](auto& reply) { return reply.cost.total.bytes; }).cost;
  whole.push_back({largest(replies, [](auto& reply) { return reply.last_seconds; }).last_seconds,
                   costliest.total, costliest.readings});

  // No prompt is prefilled after the last request has had its first token.
  const TimedReply& last = largest(replies, [](auto& reply) { return reply.first_seconds; });
  const auto steps = static_cast<std::uint32_t>(last.ids.size() - 1);
  if (steps == 0) return;
  const auto& [total, first, readings, first_readings, with_first] = last.cost;
  const Traffic step = {.bytes = (total.bytes - first.bytes + steps - 1) / steps,
                        .online_bytes = (total.online_bytes - first.online_bytes + steps - 1) / steps,
                        .rounds = (total.rounds - first.rounds + steps - 1) / steps};
  per_token.push_back(
      {(last.last_seconds - last.first_seconds) / steps, step, per_step(first_readings, readings, steps)});
}

/// Follows `reply`, and returns the most by which one of its tokens falls short of the best logit.
double check_reply(const ClearModel& reference, std::size_t vocabulary, const Prompt& prompt,
                   std::span<const std::int32_t> reply) {
  Prompt text = {.shape = {.task = Task::score}, .ids = prompt.ids};
  text.ids.insert(text.ids.end(), reply.begin(), reply.end() - 1);
  text.shape.prompt_tokens = static_cast<int>(text.ids.size());

  double worst = 0;
  std::size_t seen = 0;
  reference.score(text, [&](std::span<const float> rows) {
    for (; !rows.empty(); rows = rows.subspan(vocabulary)) {
      if (++seen < prompt.ids.size()) continue;
      const std::size_t step = seen - prompt.ids.size();
      const double shortfall = double{rows[argmax(rows.first(vocabulary))]} - rows[reply[step]];
      ensure(shortfall <= kNearTie, "the parties' result differs from the float engine's (new token ",
             step + 1, " is ", shortfall, " below the best logit), so its time is not reported");
      worst = std::max(worst, shortfall);
    }
    return true;
  });
  ensure(seen == text.ids.size(), "the float engine scored ", seen, " tokens of ", text.ids.size());
  return worst;
}

}  // namespace

Workload draw_prompts(const ModelCard& card, int records, int tokens, int new_tokens) {
  require_task(card, Task::generate);
  if (tokens > card.config.max_tokens - new_tokens) {
    fail(ErrorKind::bad_input, "a prompt of ", tokens, " tokens and ", new_tokens,
         " new ones do not fit the model's context of ", card.config.max_tokens);
  }
  if (records > kMostRequests)
    fail(ErrorKind::bad_input, "--batch is at most ", kMostRequests, " for a decoder");

  Workload workload = {.task = Task::generate};
  std::minstd_rand generator;  // The same ids on every run; they are no secret.
  for (int record = 0; record < records; ++record) {
    Prompt prompt = {
        {Task::generate, tokens, new_tokens}, std::vector<std::int32_t>(tokens), make_draws(0, new_tokens)};
    for (std::int32_t& id : prompt.ids) id = static_cast<std::int32_t>(generator() % card.config.vocabulary);
    workload.prompts.push_back(std::move(prompt));
  }
  return workload;
}

Measurement measure_generation(const Workload& workload, int repeat, const GenerateCall& generate) {
  run_once(workload.prompts, generate);
  std::vector<TimedRun> whole;
  std::vector<TimedRun> per_token;
  const auto reference =
      workload.reference ? std::make_unique<ClearModel>(workload.reference, ClearEngine::floating) : nullptr;
  double worst = 0;
  std::vector<std::vector<std::int32_t>> checked(workload.prompts.size());
  for (int run = 0; run < repeat; ++run) {
    const std::vector<TimedReply> replies = run_once(workload.prompts, generate);
    add_run(whole, per_token, replies);
    for (std::size_t index = 0; reference && index < replies.size(); ++index) {
      if (replies[index].ids == checked[index]) continue;
      worst = std::max(worst, check_reply(*reference, workload.reference->card.config.vocabulary,
                                          workload.prompts[index], replies[index].ids));
      checked[index] = replies[index].ids;
    }
  }
  Measurement measurement = {summarise(std::move(whole))};
  if (workload.reference) measurement.agreement = Agreement{.worst_error = worst};
  if (!per_token.empty()) measurement.per_token = summarise(std::move(per_token));
  return measurement;
}

}  // namespace tercet
