#pragma once

// What an owner does to a model whose weights every party may see.

#include "models/model.h"

namespace tercet {

/// Rounds its matrices and tables as round_to_shorts() does. It comes before the plan is proven.
void round_for_publishing(Model& model);

/// Puts each weight's digest into the plan, which marks the weights as public.
void record_digests(Model& model);

/// Of a card with public weights, whatever tasks it offers. It covers the weights, the plan, the graph and
/// the tokenizer, so whoever has the checkpoint can check what the parties run.
std::string public_digest(ModelCard card);

}  // namespace tercet
