#pragma once

#include <cstdint>
#include <span>

#include "protocols/operations.h"

namespace tercet {

/// The token that `draw` picks, as protocols/operations.h defines it. Of equal logits the lower id comes
/// first.
std::int32_t choose_token(std::span<const float> logits, const Sampling& sampling, std::uint32_t draw);

}  // namespace tercet
