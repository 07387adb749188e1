#pragma once

#include <cstdint>
#include <vector>

#include "runtime/generate/sequence.h"
#include "tercet/client.h"

namespace tercet {

/// Throws bad_input unless the model generates, and takes these options.
void check_generation(const ModelCard& card, const sdk::GenerateOptions& options);

/// The request that continues `ids`. Its shape, which the parties see, follows from the options and the
/// padded length alone. So it may ask for more tokens than the context has room for, and run_reply() stops
/// it. Throws bad_input for a prompt that leaves no room. The prompt counts as at least `counted` tokens.
Prompt prompt_to_continue(const ModelCard& card, std::vector<std::int32_t> ids,
                          const sdk::GenerateOptions& options, std::size_t counted = 0);

/// The request for the logits that follow each of `ids`, padded to no more than `most_tokens`.
Prompt prompt_to_score(const ModelCard& card, std::vector<std::int32_t> ids, int most_tokens);

}  // namespace tercet
