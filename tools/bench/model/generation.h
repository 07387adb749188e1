#pragma once

#include <functional>

#include "tools/bench/measure.h"

namespace tercet {

using GenerateCall = std::function<SequenceCost(const Prompt& prompt, const TokenSink& sink)>;

/// `records` greedy requests, each with `tokens` random ids and no padding. Throws bad_input if the model
/// does not take that shape.
Workload draw_prompts(const ModelCard& card, int records, int tokens, int new_tokens);

/// measure(), for a decoder: each run sends all of the workload's prompts at once, and ignores stop tokens.
/// Throws `internal` if a token falls further short of `float`'s best logit than a near-tie explains.
Measurement measure_generation(const Workload& workload, int repeat, const GenerateCall& generate);

}  // namespace tercet
