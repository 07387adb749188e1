#pragma once

#include <memory>
#include <vector>

#include "models/model.h"
#include "runtime/generate/sequence.h"

namespace tercet::test {

using Tokens = std::vector<std::int32_t>;

/// A tiny Llama with its plan, and a context so long that a test can end a reply before it fills.
std::shared_ptr<const Model> tiny_decoder();

/// Random ids, padded to a multiple of 8. With no new tokens it is a text to score.
Prompt random_prompt(int length, int new_tokens, unsigned seed = 0);

/// The `float` engine's logits after each of `ids`.
std::vector<float> float_logits(const Tokens& ids);

/// Expects each token to be the `float` engine's choice after those before it, near-ties aside.
void expect_greedy(const Prompt& prompt, const Tokens& reply);

}  // namespace tercet::test
