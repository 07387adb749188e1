#pragma once

#include <span>

#include "client/trios/held_cache.h"
#include "client/trios/served_model.h"

namespace tercet {

/// The request that goes on with a reply of which the client has the first tokens.
struct Resumption {
  Prompt prompt;
  std::size_t replayed = 0;  ///< How many of those tokens, the last ones, it makes again first.
};

/// Moves `given` into the prompt and lengthens its padded length by as much, so that every token keeps its
/// slot and its draw. The shape follows from the old one and the count of `given`, never from the prompt's
/// true length. A padded prompt cannot outgrow the context, so beyond that `masked` drops padding, and the
/// exact protocols, whose bits depend on the slots unless the cache is kept, replay.
Resumption resume(const ModelCard& card, Protocol protocol, const Prompt& prompt,
                  std::span<const std::int32_t> given);

/// ServedModel::request(), but one that gave way joins the queue again.
void request_until_done(ServedModel& model, const ServedModel::Work& work,
                        std::optional<std::size_t> preferred = {});

/// Cluster's calls of these names, but they go on after a fault or after giving way, and `sink` gets each
/// result once. Edges count from the reply's start. The cost is that of the last attempt.
void generate_through_faults(ServedModel& model, const Prompt& prompt, const Pacing& pacing,
                             const TokenSink& sink, CacheTurn turn = {});
SequenceCost score_through_faults(ServedModel& model, const Prompt& prompt, const LogitSink& sink);

}  // namespace tercet
