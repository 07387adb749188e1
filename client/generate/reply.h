#pragma once

#include <cstdint>
#include <span>

#include "client/encode/pipeline.h"
#include "runtime/generate/sequence.h"
#include "tercet/client.h"

namespace tercet {

/// Runs `prompt` on a prepared model, turns its tokens into text, and ends it at a stop, a limit or the word
/// of `on_token`. `more_stop_ids` end it as the card's do. The prompt takes at least `counted` tokens of the
/// context.
sdk::Generation run_reply(const Pipeline& model, const Prompt& prompt, const sdk::GenerateOptions& options,
                          std::span<const std::int32_t> more_stop_ids = {}, std::size_t counted = 0);

/// As JSON has it.
inline const char* finish_name(sdk::FinishReason reason) {
  return reason == sdk::FinishReason::stop     ? "stop"
         : reason == sdk::FinishReason::length ? "length"
                                               : "cancelled";
}

}  // namespace tercet
