#include "client/trios/resume.h"

#include <algorithm>

#include "client/cluster/refusals.h"
#include "core/error.h"

namespace tercet {
namespace {

/// Keeps what a caller's sink throws from being taken for a fault of the parties.
class Shield {
 public:
  bool call(const auto& sink, const auto& result) try { return sink(result); } catch (...) {
    thrown_ = std::current_exception();
    return false;
  }

  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  std::exception_ptr thrown_;
};

/// How often in a row a request gives way with nothing new before it backs off.
constexpr int kMostIdleTries = 3;

}  // namespace

/// A request that gave way joins the queue again at once, which is no fault and takes no patience. If the
/// queue is full, or the request does not get on, it waits for the trio as for a busy one.
void request_until_done(ServedModel& model, const ServedModel::Work& work,
                        std::optional<std::size_t> preferred) {
  int idle_tries = 0;
  model.request(
      model.holders(),
      [&](Attempt& attempt, const RemoteModel& held) {
        for (;;) {
          const auto progressed = attempt.progressed;
          try {
            return work(attempt, held);
          } catch (const GaveWay&) {
            attempt.gave_way = true;
            idle_tries = attempt.progressed == progressed ? idle_tries + 1 : 0;
            if (idle_tries >= kMostIdleTries) throw;
          }
        }
      },
      preferred);
}

Resumption resume(const ModelCard& card, Protocol protocol, const Prompt& prompt,
                  std::span<const std::int32_t> given) {
  const int context = card.config.max_tokens;
  const int count = static_cast<int>(given.size());
  const int moved = traits_of(protocol).is_exact && !prompt.shape.is_kept
                        ? std::min(count, context - prompt.shape.prompt_tokens)
                        : count;
  Prompt rest = prompt;
  rest.ids.insert(rest.ids.end(), given.begin(), given.begin() + moved);
  rest.draws.erase(rest.draws.begin(), rest.draws.begin() + moved);
  rest.shape.prompt_tokens = std::min(prompt.shape.prompt_tokens + moved, context);
  rest.shape.new_tokens -= moved;
  // Only a reply that has ended, and runs on to its bucket's edge, outgrows the context.
  if (std::ssize(rest.ids) > context) rest.ids.resize(context);
  return {std::move(rest), given.size() - moved};
}

void generate_through_faults(ServedModel& model, const Prompt& prompt, const Pacing& pacing,
                             const TokenSink& sink, CacheTurn turn) {
  std::vector<std::int32_t> given;
  const auto work = [&](Attempt& attempt, const RemoteModel& held) {
    const std::size_t before = given.size();
    Resumption rest = resume(held.card, held.protocol, prompt, given);
    std::vector<int> edges_left;
    for (const int edge : pacing.edges) {
      if (edge > std::ssize(given))
        edges_left.push_back(edge - static_cast<int>(given.size() - rest.replayed));
    }
    const auto take = [&](std::int32_t id) {
      if (rest.replayed > 0) {
        if (id == given[given.size() - rest.replayed--]) return true;
        fail(ErrorKind::refused, "the reply cannot be resumed, because model \"", held.name,
             "\" now gives other tokens than before. Share the same checkpoint with every trio.");
      }
      given.push_back(id);
      turn.forget();
      attempt.progressed = TrioHealth::Clock::now();
      return sink(id);
    };
    turn.send(attempt.trio, held.card, rest.prompt, [&](const Prompt& sent, std::string* session) {
      const SequenceCost cost =
          attempt.cluster.generate(held, sent, take, Metering::off, {edges_left, pacing.so_far, session});
      return CacheTurn::Generated{cost.steps, std::span(given).subspan(before)};
    });
  };
  request_until_done(model, work, turn.trio());
}

/// Rows of padding count like any others, in a fault and as progress, or the parties would learn where they
/// begin.
SequenceCost score_through_faults(ServedModel& model, const Prompt& prompt, const LogitSink& sink) {
  std::size_t given = 0;
  std::size_t furthest = 0;
  Shield shield;
  SequenceCost cost;
  request_until_done(model, [&](Attempt& attempt, const RemoteModel& held) {
    std::size_t replayed = given;
    const auto take = [&](std::span<const float> rows) {
      const std::size_t known = std::min(replayed, rows.size());
      replayed -= known;
      given += rows.size() - known;
      return known == rows.size() || shield.call(sink, rows.subspan(known));
    };
    try {
      cost = attempt.cluster.score(held, prompt, take);
    } catch (const GaveWay& gave_way) {
      if (gave_way.values > furthest) attempt.progressed = TrioHealth::Clock::now();
      furthest = std::max(furthest, gave_way.values);
      throw;
    }
  });
  shield.rethrow();
  return cost;
}

}  // namespace tercet
