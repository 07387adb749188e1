#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "models/card.h"

namespace tercet {

std::vector<float> to_scores(std::span<const float> logits, Scoring scoring);

/// The natural logarithm of the softmax of `logits` at `index`.
double log_probability(std::span<const float> logits, std::size_t index);

/// Scales them to length 1, unless all are 0.
void normalise(std::span<float> values);

/// The place of the first largest value.
std::size_t argmax(std::span<const float> values);

}  // namespace tercet
