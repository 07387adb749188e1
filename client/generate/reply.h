#pragma once

#include <cstdint>
#include <span>

#include "client/encode/pipeline.h"
#include "runtime/generate/sequence.h"
#include "tercet/client.h"

namespace tercet {

/// Does the slow work that must come before replies with these options, unless it is done.
void prepare_replies(const Pipeline& model, const sdk::GenerateOptions& options);

/// Runs `prompt` on a prepared model, turns its tokens into text, and ends it at a stop, a limit or the word
/// of `on_token`. `more_stop_ids` end it as the card's do. The prompt takes at least `counted` tokens of the
/// context. With a `cache`, the parties keep theirs.
sdk::Generation run_reply(const Pipeline& model, Prompt prompt, const sdk::GenerateOptions& options,
                          std::span<const std::int32_t> more_stop_ids = {}, std::size_t counted = 0,
                          std::shared_ptr<HeldCache> cache = nullptr, TurnSize size = {});

/// As JSON has it.
inline const char* finish_name(sdk::FinishReason reason) {
  return reason == sdk::FinishReason::stop     ? "stop"
         : reason == sdk::FinishReason::length ? "length"
                                               : "cancelled";
}

}  // namespace tercet
