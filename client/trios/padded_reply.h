#pragma once

#include <memory>

#include "client/trios/served_model.h"

namespace tercet {

/// Where the parties may see a reply end.
enum class ReplyPadding {
  bucket,  ///< After as many tokens as bucket_for() gives, or after all.
  whole,   ///< After all.
};

/// Passes a reply's tokens to `sink` on this thread, and returns as soon as that wants no more, with the cost
/// up to then. The request runs on a thread of `trios`, where it goes on to where `padding` lets it end,
/// through faults too. It does so also if `sink` throws or this thread is cancelled, unless no token has
/// come.
SequenceCost generate_padded(Trios& trios, std::shared_ptr<ServedModel> model, const Prompt& prompt,
                             ReplyPadding padding, const TokenSink& sink);

}  // namespace tercet
