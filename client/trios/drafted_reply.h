#pragma once

#include "client/trios/draft_schedule.h"
#include "client/trios/held_cache.h"
#include "client/trios/served_model.h"

namespace tercet {

/// Takes the tokens that a step has added to a reply, which are none once it is full, and the cost so far.
/// Returns whether there is to be another step.
using DraftedSink = std::function<bool(std::span<const std::int32_t> ids, const SequenceCost& cost)>;

/// generate_through_faults(), with drafts of `tokens`, or of as many as suit the link. It takes at most as
/// many steps as the reply may have tokens. What the parties see follows from the prompt's shape and the
/// number of steps.
void generate_drafted(ServedModel& model, const Prompt& prompt, const DraftSource& source,
                      std::optional<int> tokens, const DraftedSink& sink, CacheTurn turn = {});

}  // namespace tercet
