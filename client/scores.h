#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "models/card.h"

namespace tercet {

std::vector<float> to_scores(std::span<const float> logits, Scoring scoring);

/// The place of the first largest value.
std::size_t argmax(std::span<const float> values);

}  // namespace tercet
